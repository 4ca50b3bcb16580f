#include <algorithm>
#include <voxgrad/dataset.hpp>

#include "datasets/sample_source.hpp"
#include "fail.hpp"
#include "folders/dataset_folder.hpp"
#include "folders/scan_reading.hpp"
#include "folders/split.hpp"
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
  return {size, get, [](std::int64_t index) { return CaseFiles{.name = std::to_string(index)}; }};
}

Sample read_case(const CaseFiles& files, const VolumeIO& io, const SegmentLabels& segments) {
  const ScanFile first(files.images[0], io);
  Sample sample = {.image = read_channels(first, {files.images.begin() + 1, files.images.end()}, io),
                   .geometry = first.header.geometry,
                   .name = files.name};
  for (const std::string& warning : replace_non_finite(sample.image, files.images)) log_warning(warning);
  if (!files.labels.empty()) sample.labels = ScanFile(files.labels, io).read_labels_over(first, segments);
  return sample;
}

SampleSource from_files(std::vector<CaseFiles> given, VolumeIO io, const Labelling& known) {
  const SegmentLabels segments = label_segments(given, io, known);
  for (CaseFiles& files : given) {
    if (files.images.empty()) fail("ImageDataset: the case \"{}\" has no image file", files.name);
    if (files.name.empty()) files.name = case_name(files.images[0]);
  }
  const auto cases = std::make_shared<const std::vector<CaseFiles>>(std::move(given));
  const auto get = [cases, io = std::move(io), segments](std::int64_t index, const Transform& transform,
                                                         Generator& generator) {
    return transform(read_case((*cases)[index], io, segments), generator);
  };
  return {std::ssize(*cases), get, [cases](std::int64_t index) { return (*cases)[index]; }};
}

SampleSource from_indices(const Dataset& dataset, std::vector<std::int64_t> given) {
  for (const std::int64_t index : given) check_index(index, dataset.size());
  const auto indices = std::make_shared<const std::vector<std::int64_t>>(std::move(given));
  const auto get = [=](std::int64_t index, const Transform& transform, Generator& generator) {
    return dataset.get((*indices)[index], transform, generator);
  };
  return {std::ssize(*indices), get, [=](std::int64_t index) { return dataset.files((*indices)[index]); }};
}

}  // namespace

Dataset::Dataset(SampleSource source) { set_source(std::move(source)); }

void Dataset::set_source(SampleSource source) { source_ = std::make_shared<const SampleSource>(std::move(source)); }

Dataset::Dataset(std::int64_t size, std::function<Sample(std::int64_t)> make)
    : Dataset(from_function(size, std::move(make))) {}

Dataset::Dataset(const Dataset& dataset, Transform transform)
    : Dataset(SampleSource{
          dataset.size(),
          [dataset, first = std::move(transform)](std::int64_t index, const Transform& then, Generator& generator) {
            return dataset.get(index, {first, then}, generator);
          },
          [dataset](std::int64_t index) { return dataset.files(index); }}) {}

std::int64_t Dataset::size() const { return source_->size; }

CaseFiles Dataset::files(std::int64_t index) const {
  check_index(index, size());
  return source_->files(index);
}

Sample Dataset::get(std::int64_t index, const Transform& transform, Generator& generator) const {
  check_index(index, size());
  try {
    return source_->get(index, transform, generator);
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

ImageDataset::ImageDataset(std::vector<CaseFiles> cases, VolumeIO io)
    : Dataset(from_files(std::move(cases), std::move(io), {})) {}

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
    : Dataset(from_indices(dataset, std::move(indices))) {}

DatasetSplit split_dataset(const Dataset& dataset, const SplitOptions& options) {
  if (!(options.validation >= 0 && options.validation < 1) || options.fold < 0) {
    fail("split_dataset: expected a share from 0 to below 1 and a fold of 0 or more, but got {} and {}",
         options.validation, options.fold);
  }
  std::vector<CaseFiles> cases(options.file.empty() ? 0 : dataset.size());
  for (std::int64_t i = 0; i < std::ssize(cases); ++i) cases[i] = dataset.files(i);
  const Split split = options.file.empty() ? split_evenly(dataset.size(), options.validation, options.fold)
                                           : read_split(options.file, cases, options.fold);
  return {Subset(dataset, {split.training.begin(), split.training.end()}),
          Subset(dataset, {split.validation.begin(), split.validation.end()})};
}

std::int64_t count_classes(const Dataset& dataset) {
  std::int64_t classes = 0;
  // A cache has the index of each mask at hand. Keeping one voxel of the sample saves copying the rest.
  const Transform count(detail::fixed_step([&](detail::WorkingSample& work) {
    if (!work.view().labels.defined()) fail("count_classes: expected samples with labels");
    classes = std::max(classes, std::int64_t{1} + work.label_index().labels.back().label);
    work.take_box({.end = 1});
  }));
  for (std::int64_t index = 0; index < dataset.size(); ++index) dataset.get(index, count);
  return classes;
}

}  // namespace voxgrad
