#include <algorithm>
#include <cmath>
#include <map>
#include <voxgrad/dataset.hpp>

#include "checks.hpp"
#include "folders/split.hpp"

namespace voxgrad {
namespace {

/// The indices of the samples that must stay together.
using Group = std::vector<std::int64_t>;

std::vector<Group> find_groups(std::int64_t size, const Categories& keys) {
  std::vector<Group> groups;
  std::map<std::int64_t, std::size_t> places;
  for (std::int64_t i = 0; i < size; ++i) {
    const auto [place, is_new] = places.emplace(keys.numbers.empty() ? i : keys.numbers[i], groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(i);
  }
  return groups;
}

std::int64_t commonest_class(const Group& group, const Categories& classes) {
  std::map<std::int64_t, std::int64_t> counts;
  for (const std::int64_t index : group) ++counts[classes.numbers[index]];
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

Subset subset_of_groups(const Dataset& dataset, const std::vector<Group>& groups,
                        const std::vector<std::size_t>& chosen) {
  std::vector<std::int64_t> indices;
  for (const std::size_t place : chosen) indices.insert(indices.end(), groups[place].begin(), groups[place].end());
  std::sort(indices.begin(), indices.end());
  return {dataset, indices};
}

void check_split_options(const SplitOptions& options, std::int64_t size) {
  if (!(options.validation >= 0 && options.validation < 1) || options.fold < 0) {
    fail("split_dataset: expected a share from 0 to below 1 and a fold of 0 or more, but got {} and {}",
         options.validation, options.fold);
  }
  for (const auto& [name, given] : {std::pair("stratify", &options.stratify), std::pair("groups", &options.groups)}) {
    if (given->numbers.empty()) continue;
    if (!options.file.empty()) fail("split_dataset: a file names the cases itself, so leave out `{}`", name);
    if (std::ssize(given->numbers) != size) {
      fail("split_dataset: expected `{}` for each of the {} samples, but got {}", name, size, given->numbers.size());
    }
  }
}

}  // namespace

Categories::Categories(const std::vector<std::string>& names) {
  std::map<std::string, std::int64_t> seen;
  for (const std::string& name : names) numbers.push_back(seen.emplace(name, seen.size()).first->second);
}

Categories::Categories(const Tensor& values) {
  check_defined("split_dataset", "the classes or groups", values);
  if (values.dim() == 0 || values.numel() != values.size(0)) {
    fail("split_dataset: expected one class or group for each sample, but got {}", to_string(values.shape()));
  }
  for (const double value : values.to_vector<double>()) {
    if (value != std::floor(value) || std::abs(value) > 1e18) fail("split_dataset: {} is no class or group", value);
    numbers.push_back(static_cast<std::int64_t>(value));
  }
}

DatasetSplit split_dataset(const Dataset& dataset, const SplitOptions& options) {
  check_split_options(options, dataset.size());
  std::vector<Group> groups = find_groups(dataset.size(), options.groups);
  // An even spread over groups that are sorted by class takes the same share of each class.
  if (!options.stratify.numbers.empty()) {
    std::multimap<std::int64_t, Group> by_class;
    for (const Group& group : groups) by_class.emplace(commonest_class(group, options.stratify), group);
    std::ranges::transform(by_class, groups.begin(), [](const auto& entry) { return entry.second; });
  }
  std::vector<CaseFiles> cases(options.file.empty() ? 0 : dataset.size());
  for (std::int64_t i = 0; i < std::ssize(cases); ++i) cases[i] = dataset.files(i);
  const data::Split split = options.file.empty() ? data::split_evenly(groups.size(), options.validation, options.fold)
                                                 : data::read_split(options.file, cases, options.fold);
  return {subset_of_groups(dataset, groups, split.training), subset_of_groups(dataset, groups, split.validation)};
}

}  // namespace voxgrad
