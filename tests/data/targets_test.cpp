// Targets of every kind, datasets of tensors, and splits by class and by group.
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

using vg::DType;
using vg::Sample;
using vg::Tensor;

namespace {

vg::Compose every_spatial_kind() {
  return {vg::Spacing(0.8),
          vg::RandFlip({.prob = 1}),
          vg::RandAffine({.prob = 1, .rotate_range = 0.4}),
          vg::Rand3DElastic({.prob = 1}),
          vg::AntialiasedResize(7),
          vg::RandSpatialCrop(5),
          vg::SpatialPad(6)};
}

std::vector<std::int64_t> indices_of(const vg::Dataset& dataset) {
  std::vector<std::int64_t> indices(dataset.size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) indices[i] = dataset.original_index(i);
  return indices;
}

TEST(Targets, AVolumeOfFloatsMovesAsTheImageDoesAndKeepsItsIntensity) {
  const Tensor image = vg::rand({2, 6, 7, 8});
  const Sample channels = every_spatial_kind()({image, image});
  EXPECT_TRUE(is_identical(channels.labels, channels.image));
  const Sample plain = every_spatial_kind()({image, image.select(0, 1).to(DType::Float64)});
  EXPECT_TRUE(is_identical(plain.labels, plain.image.select(0, 1)));
  const vg::Compose intensity{vg::NormalizeIntensity(), vg::RandGaussianNoise({.prob = 1}), vg::GaussianSmooth()};
  EXPECT_TRUE(is_identical(intensity({image, image}).labels, image));
}

TEST(Targets, AClassANumberAndAVectorStay) {
  for (const Tensor& target : {vg::full({}, 2, DType::Int32), vg::full({}, 61.5), vg::rand({6})}) {
    EXPECT_TRUE(is_identical(every_spatial_kind()({vg::rand({6, 6, 6}), target}).labels, target));
  }
}

TEST(Targets, WhatDoesNotFitIsRefused) {
  const Tensor image = vg::ones({4, 4, 4});
  for (const Tensor& target :
       {vg::ones({4, 4}), vg::ones({8, 8, 8}), vg::ones({2, 4, 4, 4}, DType::Int32), vg::ones({0})}) {
    EXPECT_TRUE(throws([&] { vg::Flip()({image, target}); }, {"(4, 4, 4)", vg::to_string(target.shape())}));
  }
  const Sample classified = {image, vg::ones({}, DType::Int32)};
  EXPECT_TRUE(throws([&] { vg::RandCropByPosNegLabel(2)(classified); }, {"a mask"}));
  EXPECT_TRUE(throws([&] { vg::CropForeground({.from_labels = true})(classified); }, {"each voxel"}));
  EXPECT_TRUE(throws([&] { vg::MapLabelValue({1}, {2})({image, image}); }, {"floats"}));
  EXPECT_TRUE(throws([&] { vg::collate({classified, {image, vg::ones({})}}); }, {"one kind"}));
}

TEST(TensorDataset, GivesBatchesThatKnowTheirSamples) {
  const Tensor volumes = vg::randint(255, {4, 2, 3, 4}).to(DType::UInt8);
  const vg::TensorDataset dataset(volumes, vg::tensor({0, 2, 1, 4}, DType::UInt8));
  EXPECT_EQ(vg::count_classes(dataset), 5);
  const vg::LabeledBatch batch =
      vg::DataLoader(vg::CacheDataset(vg::Subset(dataset, {3, 1})), {.batch_size = 2}).next();
  const auto& [images, labels] = batch;
  EXPECT_TRUE(is_close(images.select(0, 0), volumes.slice(0, 3, 4)));
  EXPECT_TRUE(is_identical(labels, vg::tensor({4, 2}, DType::Int32)));
  EXPECT_EQ(batch.indices, (std::vector<std::int64_t>{3, 1}));
  EXPECT_EQ(batch.names, (std::vector<std::string>{"3", "1"}));
  EXPECT_TRUE(throws([&] { vg::TensorDataset(volumes, vg::ones({3})); }, {"4 images"}));
}

TEST(SplitDataset, TakesItsShareOfEachClassAndKeepsGroupsWhole) {
  using Indices = std::vector<std::int64_t>;
  const vg::TensorDataset dataset(vg::ones({8, 1, 1, 1}));
  const auto held_out = [&](const vg::SplitOptions& options) {
    return indices_of(vg::split_dataset(dataset, options).validation);
  };
  const std::vector classes = {1, 0, 0, 0, 1, 0, 1, 1};
  EXPECT_EQ(held_out({.validation = 0.25}), (Indices{0, 4}));  // both are of class 1
  EXPECT_EQ(held_out({.validation = 0.25, .stratify = classes}), (Indices{0, 1}));
  EXPECT_EQ(held_out({.validation = 0.25, .fold = 3, .stratify = vg::tensor(classes)}), (Indices{5, 7}));

  const std::vector<std::string> patients = {"d", "a", "a", "b", "c", "b", "d", "d"};
  EXPECT_EQ(held_out({.validation = 0.25, .groups = patients}), (Indices{0, 6, 7}));
  const auto [training, validation] =
      vg::split_dataset(dataset, {.validation = 0.5, .stratify = classes, .groups = patients});
  EXPECT_EQ(indices_of(validation), (Indices{0, 1, 2, 6, 7}));
  EXPECT_EQ(indices_of(training), (Indices{3, 4, 5}));
  EXPECT_TRUE(throws([&] { held_out({.groups = std::vector{1, 2}}); }, {"`groups`", "8 samples"}));
}

}  // namespace
