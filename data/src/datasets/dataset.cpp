#include <algorithm>
#include <voxgrad/dataset.hpp>

#include "checks.hpp"
#include "datasets/file_source.hpp"
#include "folders/dataset_folder.hpp"
#include "log.hpp"
#include "text/text.hpp"
#include "transforms/working_sample.hpp"

namespace voxgrad {
namespace {

using namespace data;
using detail::SampleSource;

void check_index(std::int64_t index, std::int64_t size) {
  if (index < 0 || index >= size) fail("Dataset: expected an index in [0, {}), but got {}", size, index);
}

SampleSource from_function(std::int64_t size, std::function<Sample(std::int64_t)> make) {
  if (size < 0 || !make) fail("Dataset: expected a size of 0 or more and a function, but got a size of {}", size);
  const auto get = [make = std::move(make)](std::int64_t index, const Transform& transform, Generator& generator) {
    Sample sample = make(index);
    if (sample.name.empty()) sample.name = std::to_string(index);
    return transform(sample, generator);
  };
  return {size, get};
}

SampleSource from_tensors(const Tensor& images, const Tensor& labels) {
  check_defined("TensorDataset", "images", images);
  if (images.dim() != 4 && images.dim() != 5) {
    fail("TensorDataset: expected images (N, C, D, H, W) or (N, D, H, W), but got {}", to_string(images.shape()));
  }
  if (labels.defined() && (labels.dim() == 0 || labels.size(0) != images.size(0))) {
    fail("TensorDataset: expected labels for each of the {} images, but got {}", images.size(0),
         to_string(labels.shape()));
  }
  return from_function(images.size(0), [images = images.detach(),
                                        labels = labels.defined() ? labels.detach() : labels](std::int64_t index) {
    return Sample{images.select(0, index), labels.defined() ? labels.select(0, index) : labels};
  });
}

SampleSource from_indices(const SampleSource& whole, std::vector<std::int64_t> given) {
  for (const std::int64_t index : given) check_index(index, whole.size);
  const auto indices = std::make_shared<const std::vector<std::int64_t>>(std::move(given));
  const auto through = [&](const auto& function) {
    return [function, indices](std::int64_t index, auto&... rest) { return function((*indices)[index], rest...); };
  };
  SampleSource part = {std::ssize(*indices), through(whole.get), through(whole.files), through(whole.original_index)};
  if (whole.identity) part.identity = through(whole.identity);
  return part;
}

}  // namespace

Dataset::Dataset(SampleSource source, Transform transform) : transform_(std::move(transform)) {
  set_source(std::move(source));
}

void Dataset::set_source(SampleSource source) { source_ = std::make_shared<const SampleSource>(std::move(source)); }

Dataset::Dataset(std::int64_t size, std::function<Sample(std::int64_t)> make)
    : Dataset(from_function(size, std::move(make))) {}

Dataset::Dataset(const Dataset& dataset, const Transform& transform)
    : source_(dataset.source_), transform_{dataset.transform_, transform} {}

std::int64_t Dataset::size() const { return source_->size; }

CaseFiles Dataset::files(std::int64_t index) const {
  check_index(index, size());
  return source_->files(index);
}

std::int64_t Dataset::original_index(std::int64_t index) const {
  check_index(index, size());
  return source_->original_index(index);
}

Sample Dataset::get(std::int64_t index, const Transform& transform, Generator& generator) const {
  check_index(index, size());
  try {
    return source_->get(index, {transform_, transform}, generator);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    const CaseFiles own = files(index);
    const std::string name = own.images.empty() ? "sample " + own.name : own.images[0].string();
    const std::string_view message = error.what();
    if (message.find(name + ":") != std::string_view::npos) throw Error(error.what());
    fail("{}: {}", name, message);
  }
}

TensorDataset::TensorDataset(const Tensor& images, const Tensor& labels) : Dataset(from_tensors(images, labels)) {}

ImageDataset::ImageDataset(std::vector<CaseFiles> cases, VolumeIO io)
    : Dataset(from_files(std::move(cases), std::move(io))) {}

std::vector<CaseFiles> find_scans(const std::filesystem::path& folder) {
  const FolderListing listing = list_scans(folder);
  if (const auto warning = listing.warning()) log_warning(*warning);
  std::vector<CaseFiles> cases(listing.scans.size());
  std::ranges::transform(listing.scans, cases.begin(), [](const Path& scan) { return CaseFiles{.images = {scan}}; });
  return cases;
}

DecathlonDataset::DecathlonDataset(const std::filesystem::path& folder, VolumeIO io) : Dataset(SampleSource()) {
  DatasetFolder found = find_cases(folder);
  for (const std::string& warning : found.warnings) log_warning(printable(warning));
  throw_problems(folder, found.problems);
  const Labelling& labels = found.json.labels;
  channel_names_ = found.json.channel_names;
  label_names_ = labels.names.empty() ? label_segments(found.cases, io, labels).names() : labels.names;
  ignore_label_ = labels.ignored;
  set_source(from_files(std::move(found.cases), std::move(io), labels));
}

Subset::Subset(const Dataset& dataset, std::vector<std::int64_t> indices)
    : Dataset(from_indices(detail::DatasetParts(dataset).source, std::move(indices)),
              detail::DatasetParts(dataset).transform) {}

std::int64_t count_classes(const Dataset& dataset) {
  std::int64_t classes = 0;
  // A cache has the index of each mask at hand. Keeping one voxel of the sample saves copying the rest.
  const Transform count(detail::fixed_step("count_classes", [&](detail::WorkingSample& work) {
    if (work.label_index().labels.empty()) fail("count_classes: expected samples with labels that are integers");
    classes = std::max(classes, std::int64_t{1} + work.label_index().labels.back().label);
    work.take_box({.end = 1});
  }));
  for (std::int64_t index = 0; index < dataset.size(); ++index) dataset.get(index, count);
  return classes;
}

}  // namespace voxgrad
