// Scores of tensors, and of folders of masks.
#include <cmath>
#include <sstream>
#include <voxgrad/evaluation.hpp>
#include <voxgrad/metrics.hpp>
#include <voxgrad/rearrange.hpp>

#include "data/scratch_dataset.hpp"
#include "voxels/grid.hpp"

using namespace vg::data;
using vg::DType;
using vg::Int3;
using vg::Tensor;

namespace {

using Evaluation = DatasetTest;

Tensor whole(std::initializer_list<double> values) { return vg::tensor(values, DType::Int32); }

TEST(Dice, ByHandWithAnAbsentClassLeftOut) {
  const Tensor prediction = whole({0, 1, 1, 1, 3, 0});
  const Tensor truth = whole({0, 1, 1, 0, 3, 3});
  EXPECT_TRUE(is_close(vg::tensor(vg::dice_scores(prediction, truth, 4)),
                       vg::tensor({0.5, 0.8, NAN, 2.0 / 3}, DType::Float64)));
  EXPECT_DOUBLE_EQ(vg::mean_dice(prediction, truth, 4), (0.8 + 2.0 / 3) / 2);
  EXPECT_EQ(vg::mean_dice(whole({1, 1}), whole({1, 9}), 2, {.ignore_index = 9}), 1);
  EXPECT_TRUE(throws([&] { vg::dice_scores(prediction, truth, 3); }, {"[0, 3)", "found 3"}));
  EXPECT_TRUE(throws([&] { vg::dice_scores(vg::zeros({6}), truth, 4); }, {"float32", "argmax"}));
}

TEST(Hausdorff, ByHand) {
  // From a's 11 voxels to b's one, the distances are 0, 2, ..., 20.
  const Tensor a = vg::ones({1, 1, 11}, DType::UInt8);
  const Tensor b = vg::zeros({1, 1, 11}, DType::UInt8);
  EXPECT_TRUE(std::isnan(vg::hausdorff_distance(a, b)));
  b.slice(2, 0, 1).fill_(1);
  EXPECT_DOUBLE_EQ(vg::hausdorff_distance(a, b, {.voxel_size = {2, 7, 7}}), 20);
  EXPECT_NEAR(vg::hausdorff_distance(b, a, {.percentile = 95, .voxel_size = {2, 7, 7}}), 19, 1e-9);

  // Only surfaces count: a cube's corner is sqrt(3) from the corner of the cube one voxel inside it.
  const Tensor inner = vg::pad(vg::ones({5, 5, 5}), {1, 1, 1, 1, 1, 1});
  EXPECT_NEAR(vg::hausdorff_distance(vg::ones({7, 7, 7}), inner), std::sqrt(3), 1e-6);
  EXPECT_NEAR(vg::hausdorff_distance(vg::ones({7, 7, 7}), inner, {.percentile = 50}), 1, 1e-6);
}

TEST(Hausdorff, AgreesWithTryingEveryPair) {
  vg::Generator generator(3);
  const Int3 size(15, 19, 23);
  const vg::Affine sheared = {{{1.1, 0, 0, 5}, {0, 0.7, 1.4, 6}, {0, 0, 3, 7}, {0, 0, 0, 1}}};
  for (int trial = 0; trial < 20; ++trial) {
    std::array<std::vector<Int3>, 2> points;
    std::array<Tensor, 2> masks;
    for (int k = 0; k < 2; ++k) {
      masks[k] = vg::zeros({size.d, size.h, size.w});
      for (int i = 0; i < 6 + 10 * trial; ++i) {
        points[k].push_back(voxel_at(generator.below(size.product()), size));
        masks[k].data<float>()[offset_of(points[k].back(), size)] = 1;
      }
    }
    const double shear = trial % 2 == 0 ? 0 : 1.4;
    double farthest = 0;
    for (int k = 0; k < 2; ++k) {
      for (const Int3 p : points[k]) {
        double nearest = INFINITY;
        for (const Int3 q : points[1 - k]) {
          nearest = std::min(nearest,
                             std::hypot(3.0 * (p.d - q.d), 0.7 * (p.h - q.h) + shear * (p.d - q.d), 1.1 * (p.w - q.w)));
        }
        farthest = std::max(farthest, nearest);
      }
    }
    vg::HausdorffOptions options = {.voxel_size = {1.1, 0.7, 3}};
    if (shear != 0) options.affine = sheared;
    EXPECT_NEAR(vg::hausdorff_distance(masks[0], masks[1], options), farthest, 1e-5);
  }
}

TEST_F(Evaluation, MasksAreScoredByCaseAndLabel) {
  // Voxels of 2 x 5 x 10 mm are 0.1 ml. The first prediction is stored from right to left.
  const auto row = [](std::initializer_list<double> values) { return vg::tensor(values, {1, 1, 6}, DType::Int16); };
  vg::VolumeGeometry reversed = spaced(-2, 5, 10);
  reversed.sform[0][3] = reversed.qform[0][3] = 10;
  vg::write_nifti(data / "labelsTr/=a,\"b\".nii.gz", row({420, 420, 420, 0, 7, 9}), spaced(2, 5, 10));
  vg::write_nifti(data / "imagesTr/=a,\"b\".nii", row({420, 0, 0, 0, 0, 420}), reversed);
  vg::write_nifti(data / "imagesTr/stray.nii", row({0, 0, 0, 0, 0, 0}));
  const vg::MaskEvaluation evaluation = vg::evaluate_masks(data / "imagesTr", data / "labelsTr", {.ignore_label = 9});
  const std::string csv = R"(case,label,dice,predicted_ml,true_ml,hausdorff95_mm
"'=a,""b""",7,0,0,0.1,
"'=a,""b""",420,0.5,0.1,0.3,3.8
)";
  EXPECT_EQ(evaluation.to_csv(), csv);
  std::ostringstream table;
  table << evaluation;
  EXPECT_TRUE(contains(table.str(), "mean Dice 0.2500"));
  ASSERT_EQ(evaluation.problems.size(), 1);
  EXPECT_TRUE(contains(evaluation.problems[0], "stray.nii"));
}

TEST_F(Evaluation, AShearedScanIsMeasuredInWorldSpace) {
  // Each slice lies 4 mm above the last and 3 mm to its front, so the voxels are 5 mm long but hold 4 cubic mm.
  const auto tilted = vg::VolumeGeometry::from_affine({{{1, 0, 0, 0}, {0, 1, 3, 0}, {0, 0, 4, 0}, {0, 0, 0, 1}}});
  add("a.nii", {vg::tensor({0, 0, 0, 1, 0, 0, 0, 0}, {2, 4, 1}), vg::tensor({0, 0, 0, 0, 1, 0, 0, 0}, {2, 4, 1})},
      tilted);
  const vg::MaskScore score = vg::evaluate_masks(data / "imagesTr", data / "labelsTr").scores.at(0);
  EXPECT_NEAR(score.true_ml, 0.004, 1e-9);
  EXPECT_NEAR(score.hausdorff95_mm, 4, 1e-6);
}

TEST_F(Evaluation, AMeanSaysHowManyCasesItLeavesOut) {
  const Tensor full = vg::ones({2, 2, 2});
  add("a.nii", {full, full});
  for (const char* name : {"b.nii", "c.nii", "d.nii"}) add(name, {vg::zeros_like(full), full});
  std::filesystem::remove(data / "imagesTr/d.nii");
  std::ostringstream table;
  table << vg::evaluate_masks(data / "imagesTr", data / "labelsTr");
  EXPECT_TRUE(contains(table.str(), "0.00  (HD95 leaves out 2 of 3 cases"));
  EXPECT_TRUE(contains(table.str(), "leave out 1 cases that have no prediction"));
}

TEST_F(Evaluation, ATrueMaskWithoutAPlacementIsMeasuredByItsPrediction) {
  vg::write_nifti(folder / "found.nii", vg::ones({1, 1, 2}), spaced(10, 10, 10));
  vg::write_nifti(folder / "true.nii", vg::ones({1, 1, 2}));
  const vg::MaskEvaluation evaluation = vg::evaluate_masks(folder / "found.nii", folder / "true.nii");
  EXPECT_DOUBLE_EQ(evaluation.scores.at(0).true_ml, 2);
  EXPECT_TRUE(throws([&] { evaluation.save_csv(folder / "true.nii"); }, {"true.nii", "not a CSV file"}));
  EXPECT_TRUE(throws([&] { evaluation.save_csv(folder.write("patients.csv", "name,age\n")); }, {"not replaced"}));
}

}  // namespace
