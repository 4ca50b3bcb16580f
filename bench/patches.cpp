// voxgrad's side of patches.py.
//
//   patches time                   prints the milliseconds that one worker takes for an augmented patch
//   patches memory CASES FOLDER    prints the peak resident MiB over two epochs from a disk cache in FOLDER
#include <chrono>
#include <fstream>
#include <iostream>
#include <string>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

namespace {

vg::Sample make_scan(std::int64_t /*index*/) {
  const auto [images, labels] = vg::make_phantoms(1, 128);
  return {images.squeeze(0), labels};
}

const vg::Compose augment{vg::RandCropByPosNegLabel(64),
                          vg::RandAffine({.prob = 1, .rotate_range = 0.3, .scale_range = 0.1}),
                          vg::Rand3DElastic({.sigma_range = {5, 7}, .magnitude_range = {50, 150}, .prob = 1}),
                          vg::RandScaleIntensity({.prob = 1}),
                          vg::RandShiftIntensity({.prob = 1}),
                          vg::RandGaussianNoise({.prob = 1}),
                          vg::RandAdjustContrast({.prob = 1})};

double milliseconds_per_patch() {
  constexpr int patches = 40;
  vg::DataLoader loader(vg::CacheDataset(vg::Dataset(2, make_scan)), augment, {.num_workers = 1});
  loader.next();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < patches; ++i) loader.next();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / patches;
}

double peak_mebibytes(std::int64_t cases, const std::string& folder) {
  vg::DataLoader loader(vg::PersistentDataset(vg::Dataset(cases, make_scan), {}, folder), augment, {.shuffle = true});
  while (loader.epoch() < 2) loader.next();
  // getrusage would also count the memory of the Python process that this one was forked from.
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

}  // namespace

int main(int argc, char** argv) {
  vg::set_num_threads(1);
  std::cout << (argc > 3 ? peak_mebibytes(std::stoi(argv[2]), argv[3]) : milliseconds_per_patch()) << '\n';
}
