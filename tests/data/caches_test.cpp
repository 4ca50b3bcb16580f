// A cache is never stale, and never freezes what should be random.
#include <atomic>
#include <fstream>
#include <voxgrad/voxgrad.hpp>

#include "data/scratch_dataset.hpp"

using vg::Sample;
using vg::Tensor;
namespace fs = std::filesystem;

namespace {

class Caching : public DatasetTest {
 protected:
  /// What a new program would get from the disk cache.
  Sample cached(const vg::Dataset& dataset, const vg::Transform& transform = {}, std::int64_t index = 0) {
    return vg::PersistentDataset(dataset, transform, folder / "cache")[index];
  }
  fs::path only_cache_file() const { return fs::directory_iterator(folder / "cache")->path(); }
};

TEST_F(Caching, ACacheKeepsWhatIsNotRandomAndCannotBeSpoilt) {
  add_phantoms(2);
  std::atomic<int> calls = 0;
  const auto count = [&](Sample sample) {
    ++calls;
    return sample;
  };
  const auto wipe = [](Sample sample, vg::Generator&) {
    sample.image.fill_(0);
    return sample;
  };
  const vg::Compose transform{vg::Flip(), count, vg::RandShiftIntensity({.prob = 1})};
  const vg::DecathlonDataset scans(data);
  const vg::CacheDataset in_memory(scans, transform);
  const vg::PersistentDataset on_disk(scans, transform, folder / "cache");
  for (const vg::Dataset& cache : std::vector<vg::Dataset>{in_memory, on_disk}) {
    cache.get(1, wipe);
    cache[1].labels.fill_(7);
    const int calls_before = calls;
    vg::Generator first(1);
    vg::Generator second(1);
    const Sample got = cache.get(1, vg::RandCropByLabelClasses(6), first);
    EXPECT_FALSE(is_identical(cache[1].image, cache[1].image));
    EXPECT_EQ(calls, calls_before);
    const Sample wanted = scans.get(1, {transform, vg::RandCropByLabelClasses(6)}, second);
    EXPECT_TRUE(is_identical(got.image, wanted.image));
    EXPECT_TRUE(
        is_identical(vg::to_original_grid(got.labels, got).data, vg::to_original_grid(wanted.labels, wanted).data));
    EXPECT_EQ(got.name, "c1");
  }
}

TEST_F(Caching, TheDiskCacheNoticesAnotherTransformAnEditedMaskAndDamage) {
  add_phantoms(2);
  const auto second_case = [&](const vg::Transform& transform) {
    return vg::PersistentDataset(vg::DecathlonDataset(data), transform, folder / "cache")[1];
  };
  second_case(vg::CenterSpatialCrop(4));
  EXPECT_EQ(second_case({}).labels.size(0), 12);
  vg::write_nifti(data / "labelsTr/c1.nii", vg::ones({12, 14, 16}, vg::DType::UInt8), spaced(1, 1, 1));
  EXPECT_EQ(second_case({}).labels.at({0, 0, 0}), 1);
  for (const auto& entry : fs::directory_iterator(folder / "cache")) fs::resize_file(entry, 3000);
  EXPECT_TRUE(is_identical(second_case({}).image, phantom(1).images));
}

TEST_F(Caching, TheDiskCacheHoldsNoSampleInMemory) {
  const auto make = [](std::int64_t) { return Sample{vg::rand({32, 32, 32})}; };
  const vg::PersistentDataset cache(vg::Dataset(12, make), {}, folder / "cache");
  vg::DataLoader loader(cache, vg::RandSpatialCrop(8), {});
  const std::int64_t before = vg::memory_stats().allocated;
  for (int step = 0; step < 24; ++step) loader.next();
  EXPECT_EQ(vg::memory_stats().allocated, before);
}

TEST_F(Caching, EverySettingOfEveryFixedStepIsPartOfTheKey) {
  add("a.nii", phantom(0), spaced(-1, 1.5, 2));
  const vg::DecathlonDataset scans(data);
  vg::Affine shift = vg::identity_affine;
  shift[0][3] = 1.4;
  const auto border = vg::GridSamplePadMode::Border;
  const auto vote = vg::LabelMode::Vote;
  const auto times = [](double factor) {
    return [factor](Sample sample) {
      sample.image = sample.image * factor;
      return sample;
    };
  };
  const std::vector<vg::Transform> transforms = {{},
                                                 vg::Orientation("SAR"),
                                                 vg::Orientation("RAS"),
                                                 vg::Spacing(1),
                                                 vg::Spacing({1, 1, 0.7}),
                                                 vg::Spacing({1, 1, 0.7}, {.label_mode = vote}),
                                                 vg::AntialiasedResize(5),
                                                 vg::AntialiasedResize(6),
                                                 vg::Flip({0}),
                                                 vg::Flip({1}),
                                                 vg::AffineResample(vg::identity_affine),
                                                 vg::AffineResample(shift),
                                                 vg::AffineResample(shift, {.padding_mode = border}),
                                                 vg::AffineResample(shift, {.spatial_size = 5, .padding_mode = border}),
                                                 vg::SpatialCrop(0, 4),
                                                 vg::SpatialCrop(1, 4),
                                                 vg::SpatialCrop(1, 5),
                                                 vg::CenterSpatialCrop(4),
                                                 vg::CenterSpatialCrop(5),
                                                 vg::CropForeground(),
                                                 vg::CropForeground({.from_labels = true}),
                                                 vg::CropForeground({.margin = 1, .from_labels = true}),
                                                 vg::CropForeground({.margin = 1, .threshold = 1, .from_labels = true}),
                                                 vg::SpatialPad(17),
                                                 vg::SpatialPad(18),
                                                 vg::DivisiblePad(5),
                                                 vg::DivisiblePad(7),
                                                 vg::NormalizeIntensity(),
                                                 vg::NormalizeIntensity({.subtrahend = 0}),
                                                 vg::NormalizeIntensity({.divisor = 0}),
                                                 vg::ScaleIntensityRange({.a_max = 2}),
                                                 vg::ScaleIntensityRange({.a_max = 2, .clip = true}),
                                                 vg::ScaleIntensityRangePercentiles(),
                                                 vg::ScaleIntensityRangePercentiles({.lower = 5}),
                                                 vg::GaussianSmooth(1),
                                                 vg::GaussianSmooth(2),
                                                 vg::AdjustContrast(2),
                                                 vg::AdjustContrast(3),
                                                 vg::MapLabelValue({2}, {1}),
                                                 vg::MapLabelValue({2}, {0}),
                                                 vg::MapLabelValue({1}, {0}),
                                                 times(2),
                                                 times(3)};
  for (std::size_t i = 0; i < transforms.size(); ++i) {
    const Sample got = cached(vg::Dataset(scans, transforms[i]));
    const Sample wanted = scans.get(0, transforms[i]);
    EXPECT_TRUE(is_identical(got.image, wanted.image)) << i;
    EXPECT_TRUE(is_identical(got.labels, wanted.labels)) << i;
  }
}

TEST_F(Caching, ALaterProgramFindsTheFileUntilABitOfItFlips) {
  add_phantoms(1);
  const vg::DecathlonDataset scans(data);
  const Sample wanted = cached(scans, vg::Spacing(2));
  const fs::path file = only_cache_file();
  const auto long_ago = fs::last_write_time(file) - std::chrono::hours(1);
  fs::last_write_time(file, long_ago);
  cached(scans, vg::Spacing(2));
  EXPECT_TRUE(fs::last_write_time(file) == long_ago);

  const std::string name = "cache/" + file.filename().string();
  for (std::size_t place = 0; place < fs::file_size(file); place += 211) {
    std::string bytes = folder.read(name);
    bytes[place] ^= 0x40;
    folder.write(name, bytes);
    const Sample got = cached(scans, vg::Spacing(2));
    EXPECT_TRUE(is_identical(got.image, wanted.image) && is_identical(got.labels, wanted.labels)) << place;
    EXPECT_NE(folder.read(name), bytes);
  }
}

TEST_F(Caching, AnEditThatKeepsTheSizeAndTheTimeOfAVoxelFileIsNoticed) {
  vg::write_nifti(folder / "a.hdr", vg::ones({4, 4, 4}));
  const vg::ImageDataset pair({{.images = {folder / "a.hdr"}}});
  const vg::PersistentDataset running(pair, {}, folder / "cache");
  EXPECT_EQ(vg::sum(running[0].image).item(), 64);
  const auto time = fs::last_write_time(folder / "a.img");
  fs::last_write_time(folder.write("a.img", std::string(256, '\0')), time);
  EXPECT_EQ(vg::sum(cached(pair).image).item(), 0);
  fs::last_write_time(folder / "a.img", time + std::chrono::seconds(1));
  EXPECT_EQ(vg::sum(running[0].image).item(), 0);
}

TEST_F(Caching, AFunctionOrAReaderIsKnownByWhatItGives) {
  double value = 0;
  const vg::Dataset made(1, [&](std::int64_t) { return Sample{vg::full({2, 2, 2}, value)}; });
  const auto read = [&](const fs::path&, vg::DType) { return vg::Volume{vg::full({1, 2, 2, 2}, value)}; };
  const vg::ImageDataset elsewhere({{.images = {folder.write("a.mhd", "names any file")}}}, {.read = read});
  for (const vg::Dataset& dataset : std::vector<vg::Dataset>{made, elsewhere}) {
    for (const double next : {1, 2}) {
      value = next;
      EXPECT_EQ(cached(dataset).image.at({0, 0, 0, 0}), next);
    }
  }
}

TEST_F(Caching, TheRandomStepsOfAWrappedDatasetStayRandom) {
  const vg::TensorDataset scans(vg::arange(2 * 512).reshape({2, 8, 8, 8}));
  const vg::Subset patches(vg::Dataset(scans, {vg::Flip(), vg::RandGaussianNoise({.prob = 1})}), {1});
  const vg::CacheDataset in_memory(patches, vg::CenterSpatialCrop(4));
  const vg::PersistentDataset on_disk(in_memory, {}, folder / "cache");
  for (const vg::Dataset& cache : std::vector<vg::Dataset>{in_memory, on_disk}) {
    EXPECT_FALSE(is_identical(cache[0].image, cache[0].image));
    vg::Generator first(1);
    vg::Generator second(1);
    EXPECT_TRUE(is_identical(cache.get(0, {}, first).image, patches.get(0, vg::CenterSpatialCrop(4), second).image));
  }
}

TEST_F(Caching, HiddenRandomnessIsRefused) {
  const vg::TensorDataset scans(vg::ones({1, 4, 4, 4}));
  const auto add_noise = [](const Sample& sample) { return Sample{sample.image + vg::randn_like(sample.image)}; };
  EXPECT_TRUE(throws([&] { vg::CacheDataset(scans, add_noise); }, {"Generator&"}));
  const vg::Dataset cropping(1, [&](std::int64_t index) { return scans.get(index, vg::RandSpatialCrop(2)); });
  EXPECT_TRUE(throws([&] { cached(cropping); }, {"runs a random transform"}));
}

TEST_F(Caching, KeepsEveryKindOfTarget) {
  for (const Tensor& targets :
       {vg::randint(5, {1}), vg::rand({1}), vg::rand({1, 3}), vg::rand({1, 2, 3, 4}), vg::rand({1, 2, 2, 3, 4})}) {
    const vg::TensorDataset dataset(vg::ones({1, 2, 3, 4}), targets);
    for (int visit = 0; visit < 2; ++visit) EXPECT_TRUE(is_identical(cached(dataset).labels, targets.select(0, 0)));
    vg::CacheDataset in_memory(dataset);
    in_memory.get(0, vg::Flip()).labels.fill_(9);
    EXPECT_TRUE(is_identical(in_memory[0].labels, targets.select(0, 0)));
  }
}

}  // namespace
