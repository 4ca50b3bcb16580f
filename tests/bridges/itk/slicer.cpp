// Masks as 3D Slicer saves them: with names, cropped, and in layers.
#include <sstream>
#include <voxgrad/dataset.hpp>
#include <voxgrad/evaluation.hpp>
#include <voxgrad/itk.hpp>
#include <voxgrad/segmenter.hpp>
#include <voxgrad/segmenter_training.hpp>

#include "data/scratch_dataset.hpp"

namespace {

/// Each scan is a row of four voxels.
class Slicer : public DatasetTest {
 protected:
  /// `layers` has the values of each layer as digits, from voxel `first` on.
  void draw(const std::string& name, const std::vector<vg::MaskSegment>& segments,
            const std::vector<std::string>& layers, double first = 0) {
    vg::write_volume(data / "imagesTr" / (name + ".nrrd"), vg::arange(4).reshape({1, 1, 4}), spaced(1, 1, 1));
    std::ostringstream file;
    file << "NRRD0004\ntype: uint8\ndimension: 4\nspace: RAS\nsizes: " << layers.size() << ' ' << layers[0].size()
         << " 1 1\nspace directions: none (1,0,0) (0,1,0) (0,0,1)\nspace origin: (" << first
         << ",0,0)\nencoding: text\nSegmentation_MasterRepresentation:=Binary labelmap\n";
    for (std::size_t i = 0; i < segments.size(); ++i) {
      file << "Segment" << i << "_Name:=" << segments[i].name << "\nSegment" << i << "_Layer:=" << segments[i].layer
           << "\nSegment" << i << "_LabelValue:=" << segments[i].value << '\n';
    }
    for (std::size_t x = 0; x < layers[0].size(); ++x) {
      for (const std::string& layer : layers) file << '\n' << layer[x];
    }
    folder.write("data/labelsTr/" + name + ".seg.nrrd", file.str() + '\n');
  }

  /// The labels of each case, as digits.
  std::vector<std::string> labels() const {
    std::vector<std::string> all;
    for (const vg::Sample& sample : vg::DecathlonDataset(data, vg::itk_io())) {
      std::string& digits = all.emplace_back();
      for (const int label : sample.labels.to_vector<int>()) digits += std::to_string(label);
    }
    return all;
  }

  testing::AssertionResult is_refused(const std::vector<std::string>& parts) const {
    return throws([&] { labels(); }, parts);
  }
};

using Digits = std::vector<std::string>;

TEST_F(Slicer, SegmentsAreMatchedByName) {
  draw("a", {{"spleen", 0, 1}, {"liver", 0, 2}}, {"0122"});
  EXPECT_EQ(labels(), Digits{"0122"}) << "masks that agree keep their values";
  draw("b", {{"Liver", 0, 1}, {"spleen", 0, 2}}, {"0211"});
  EXPECT_EQ(labels(), (Digits{"0211", "0211"}));
  folder.write("data/dataset.json", R"({"labels": {"background": 0, "spleen": 3, "liver": 7}})");
  EXPECT_EQ(labels(), (Digits{"0377", "0377"}));
}

TEST_F(Slicer, ANameThatCannotBePlacedIsRefused) {
  draw("a", {{"liver", 0, 1}, {"tumor", 0, 2}}, {"0122"});
  draw("b", {{"liver", 0, 1}, {"tumour", 0, 2}}, {"0122"});
  EXPECT_TRUE(is_refused({"a.seg.nrrd", "\"tumor\"", "b.seg.nrrd", "\"tumour\""}));
  draw("b", {{"Segment_1", 0, 1}, {"Segment_2", 0, 2}}, {"0122"});
  EXPECT_EQ(labels(), (Digits{"0122", "0122"}));
  draw("c", {{"tumor", 0, 1}, {"liver", 0, 2}}, {"0211"});
  EXPECT_TRUE(is_refused({"b.seg.nrrd", "without a name"}));
  folder.write("data/dataset.json", R"({"labels": {"liver": 1, "cyst": 2}})");
  EXPECT_TRUE(is_refused({"a.seg.nrrd", "\"tumor\", which is not among the labels"}));
}

TEST_F(Slicer, AMaskMayBeCroppedOrEmpty) {
  draw("a", {{"liver"}}, {"11"}, 1);
  draw("b", {{"liver"}}, {"0010"}, -2);
  draw("c", {}, {"0"}, 77.3);
  EXPECT_EQ(labels(), (Digits{"0110", "1000", "0000"}));
  draw("c", {{"liver"}}, {"11"}, 3);
  EXPECT_TRUE(is_refused({"c.seg.nrrd", "1 voxels of its segments lie outside"}));
  draw("c", {{"liver"}}, {"11"}, 0.5);
  EXPECT_TRUE(is_refused({"c.seg.nrrd", "not those of"}));
}

TEST_F(Slicer, LayersAreMergedUnlessTheirSegmentsOverlap) {
  const std::vector<vg::MaskSegment> segments = {{"jaw", 0, 1}, {"skull", 0, 2}, {"tooth", 1, 1}};
  draw("a", segments, {"0120", "0001"});
  EXPECT_EQ(labels(), Digits{"0123"});
  draw("a", segments, {"0120", "0101"});
  EXPECT_TRUE(is_refused({"a.seg.nrrd", "overlap", "\"jaw\" and \"tooth\" in 1 voxel"}));
}

TEST_F(Slicer, PredictedMasksCarryTheNamesAndAreScoredByThem) {
  draw("a", {{"spleen", 0, 1}, {"liver\\x", 0, 2}}, {"122"}, 1);
  draw("b", {{"liver\\x", 0, 1}, {"spleen", 0, 2}}, {"0211"});
  vg::train_segmenter(data, run, {.steps = 1, .validation = 0, .io = vg::itk_io()});
  const vg::Segmenter segmenter(run, {.io = vg::itk_io()});
  const auto files = segmenter.predict_files(data / "imagesTr", folder / "masks");
  const std::vector<vg::MaskSegment> written =
      vg::read_segments(files.at(0).mask).value_or(std::vector<vg::MaskSegment>());
  ASSERT_EQ(written.size(), 2);
  EXPECT_EQ(written[0].name, "liver\\x");
  EXPECT_EQ(written[1].value, 2);
  EXPECT_TRUE(vg::evaluate_masks(folder / "masks", data / "labelsTr", {.io = vg::itk_io()}).problems.empty());
  EXPECT_TRUE(throws([&] { segmenter.predict(data / "labelsTr/b.seg.nrrd"); }, {"is a mask"}));

  const vg::MaskEvaluation alike =
      vg::evaluate_masks(data / "labelsTr/a.seg.nrrd", data / "labelsTr/b.seg.nrrd", {.io = vg::itk_io()});
  EXPECT_EQ(alike.mean_dice(), 1);
  EXPECT_EQ(alike.scores.at(1).name, "spleen");
}

TEST_F(Slicer, NamesThatLookAlikeAreToldApart) {
  for (const auto& [one, two] : {std::pair("Segment 2", "Segment 3"), {"tooth 1.1", "tooth 11"}}) {
    draw("a", {{one, 0, 1}, {two, 0, 2}}, {"0122"});
    draw("b", {{two, 0, 1}, {one, 0, 2}}, {"0211"});
    EXPECT_EQ(labels(), (Digits{"0122", "0122"})) << one;
  }
  draw("a", {{"liver", 0, 1}, {"tumor", 0, 2}}, {"0122"});
  draw("b", {{"tumour", 0, 1}, {"liver", 0, 2}}, {"0211"});
  EXPECT_TRUE(is_refused({"\"tumor\"", "\"tumour\""}));
}

TEST_F(Slicer, DefaultNamesAreRefusedWhereValuesAreNotLabels) {
  draw("a", {{"spleen", 0, 1}, {"liver", 0, 2}}, {"0122"});
  draw("b", {{"Segment_1", 0, 1}, {"Segment_2", 0, 2}}, {"0122"});
  folder.write("data/dataset.json", R"({"labels": {"liver": 1, "spleen": 2}})");
  EXPECT_TRUE(is_refused({"b.seg.nrrd", "without a name"}));
}

TEST_F(Slicer, AnIgnoredSegmentStaysIgnored) {
  for (const std::string name : {"ignore", "unsure"}) {
    draw("a", {{"bone", 0, 1}, {name, 0, 2}}, {"0122"});
    draw("b", {{name, 0, 1}, {"bone", 0, 2}}, {"0211"});
    const std::filesystem::path first = folder / name;
    const std::filesystem::path tuned = folder / (name + " tuned");
    const std::optional<std::int32_t> asked = name == "ignore" ? std::nullopt : std::optional(2);
    vg::train_segmenter(data, first, {.steps = 1, .validation = 0, .ignore_label = asked, .io = vg::itk_io()});
    vg::train_segmenter(data, first, {.steps = 2, .resume = true, .io = vg::itk_io()});
    vg::train_segmenter(data, tuned, {.steps = 1, .validation = 0, .io = vg::itk_io(), .init = first});
    const vg::Segmenter segmenter(tuned, {.io = vg::itk_io()});
    EXPECT_EQ(segmenter.class_labels(), (std::vector{0, 1})) << name;
    segmenter.predict_files(data / "imagesTr", tuned / "masks");
    const vg::MaskEvaluation scored = vg::evaluate_masks(tuned / "masks", data / "labelsTr", {.io = vg::itk_io()});
    EXPECT_EQ(scored.problems, Digits()) << name;
    EXPECT_EQ(scored.scores.size(), 2) << name;
  }
}

}  // namespace
