#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <voxgrad/csv_dataset.hpp>
#include <voxgrad/rearrange.hpp>

#include "datasets/file_source.hpp"
#include "fail.hpp"
#include "fingerprint.hpp"
#include "folders/labelling.hpp"
#include "folders/scan_files.hpp"
#include "text/csv_table.hpp"
#include "text/text.hpp"

namespace voxgrad {
namespace {

using namespace data;
using Cells = std::vector<std::string>;

constexpr double max_class = 65535;  // a larger number is more likely an identifier, or a date

std::vector<Path> read_paths(const CsvTable& table, const std::string& column, const Path& folder) {
  std::vector<Path> paths;
  for (std::string cell : table.filled_column(column)) {
    std::error_code missing;
    if (!std::filesystem::exists(folder / cell, missing))
      std::ranges::replace(cell, '\\', '/');  // as Windows writes it
    if (!std::filesystem::exists(folder / cell, missing)) {
      table.refuse(paths.size(), column,
                   fmt::format("there is no {}; a relative path starts at the folder of the CSV file",
                               (folder / cell).string()));
    }
    paths.push_back(folder / cell);
  }
  return paths;
}

std::vector<CaseFiles> read_cases(const CsvTable& table, const Path& folder, const CsvOptions& options) {
  std::vector<CaseFiles> cases(table.size());
  for (const std::string& column : options.images) {
    const std::vector<Path> paths = read_paths(table, column, folder);
    for (std::size_t i = 0; i < cases.size(); ++i) cases[i].images.push_back(paths[i]);
  }
  if (!options.labels.empty() && (options.kind == TargetKind::Mask || options.kind == TargetKind::Volume)) {
    const std::vector<Path> paths = read_paths(table, options.labels[0], folder);
    for (std::size_t i = 0; i < cases.size(); ++i) cases[i].labels = paths[i];
  }
  // Where each patient's folder holds a t1.nii, the name of the file does not tell the cases apart, and its path does.
  std::set<std::string> stems;
  for (const CaseFiles& files : cases) stems.insert(case_name(files.images[0]));
  for (CaseFiles& files : cases) {
    if (stems.size() < cases.size()) files.name = files.images[0].lexically_proximate(folder).string();
  }
  return cases;
}

std::optional<std::int32_t> as_class_number(const std::string& cell) {
  const double value = parse_decimal(cell).value_or(-1);
  return value >= 0 && value <= max_class && value == std::floor(value) ? std::optional<std::int32_t>(value)
                                                                        : std::nullopt;
}

/// Unicode has an accented letter both as one character and as a letter with a mark, which macOS uses in file names.
/// Two names that look the same would then be two classes.
void check_accents(const CsvTable& table, const std::string& column, const Cells& cells) {
  const auto first_with = [&](const char* lead_bytes) {
    return std::ranges::find_if(cells, [&](const auto& cell) { return cell.find_first_of(lead_bytes) != cell.npos; });
  };
  const auto marked = first_with("\xCC");                      // U+0300 to U+033F
  const auto joined = first_with("\xC3\xC4\xC5\xC6\xC7\xC8");  // U+00C0 to U+023F
  if (marked == cells.end() || joined == cells.end() || marked == joined) return;
  table.refuse(
      marked - cells.begin(), column,
      fmt::format(
          R"(the accents of "{}" are separate characters, and those of "{}" are not; type it again, or list the classes in `class_names`)",
          *marked, *joined));
}

/// "0", "1", ... up to the largest number in the column, or else its names in alphabetical order.
Cells find_class_names(const CsvTable& table, const std::string& column) {
  const Cells cells = table.filled_column(column);
  check_accents(table, column, cells);
  const bool is_numbered = parse_decimal(cells[0]).has_value();
  Cells names;
  std::map<std::pair<std::string, std::string>, std::string> spellings;  // by the name to sort on, and then the key
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const std::string& cell = cells[row];
    if (is_one_of(cell, {"NA", "N/A", "#N/A", "NaN", "null", "?", "-"})) {
      table.refuse(row, column,
                   fmt::format(R"("{}" looks like a missing value; if it is a class, list it in `class_names`)", cell));
    }
    if (is_numbered != parse_decimal(cell).has_value() || (is_numbered && !as_class_number(cell))) {
      table.refuse(
          row, column,
          fmt::format(
              R"(expected classes that are all names, or all whole numbers from 0 to {}, but got "{}"; list them in `class_names`, or set `kind` to TargetKind::Number)",
              max_class, cell));
    }
    if (is_numbered) {
      while (std::ssize(names) <= as_class_number(cell).value_or(0)) names.push_back(std::to_string(names.size()));
    } else if (const std::string& first =
                   spellings.try_emplace({simplified(cell), structure_key(cell)}, cell).first->second;
               first != cell) {
      table.refuse(row, column,
                   fmt::format(R"(the class "{}" is also spelt "{}"; if they are two, list them in `class_names`)",
                               cell, first));
    }
  }
  for (const auto& [simple, name] : spellings) names.push_back(name);
  return names;
}

/// A cell holds the name of its class or, if no name is a number, its number.
Tensor read_classes(const CsvTable& table, const std::string& column, const Cells& names) {
  std::vector<std::int32_t> classes;
  for (const std::string& cell : table.filled_column(column)) {
    const std::optional<double> number = parse_decimal(cell);
    const auto found = std::ranges::find_if(
        names, [&](const std::string& name) { return name == cell || (number && parse_decimal(name) == number); });
    std::int64_t index = found - names.begin();
    if (found == names.end() &&
        std::ranges::none_of(names, [](const std::string& name) { return parse_decimal(name).has_value(); })) {
      index = as_class_number(cell).value_or(index);
    }
    if (index >= std::ssize(names)) {
      table.refuse(classes.size(), column,
                   fmt::format(R"(expected one of the classes {}, but got "{}")", short_list(names), cell));
    }
    classes.push_back(index);
  }
  return tensor(classes);
}

Tensor read_numbers(const CsvTable& table, const Cells& columns) {
  std::vector<Tensor> parts;
  parts.reserve(columns.size());
  for (const std::string& column : columns) parts.push_back(tensor(table.numbers(column)).to(DType::Float32));
  return parts.size() == 1 ? parts[0] : stack(parts, 1).contiguous();
}

/// Gives sample i the target `labels[i]`.
detail::SampleSource with_labels(const detail::SampleSource& scans, const Tensor& labels) {
  detail::SampleSource source = scans;
  source.get = [get = scans.get, labels](std::int64_t index, const Transform& transform, Generator& generator) {
    const auto label = [&](Sample sample) {
      sample.labels = labels.select(0, index);
      return sample;
    };
    return get(index, {label, transform}, generator);
  };
  if (!scans.identity) return source;
  source.identity = [identity = scans.identity, labels](std::int64_t index) {
    return identity(index) +
           Fingerprint().add_text(to_string(labels.dtype())).add_tensor(labels.select(0, index)).text();
  };
  return source;
}

}  // namespace

CsvDataset::CsvDataset(const std::filesystem::path& file, const CsvOptions& options) : Dataset(detail::SampleSource()) {
  if (options.images.empty()) fail("CsvDataset: expected the name of a column in `images`");
  if (options.labels.size() > 1 && options.kind != TargetKind::Number) {
    fail("CsvDataset: only TargetKind::Number takes several columns, but `labels` names {}", options.labels.size());
  }
  table_ = std::make_shared<const CsvTable>(file, options.images[0]);
  if (table_->size() == 0) fail("{}: has no row below its header", file.string());
  if (!options.labels.empty() && options.kind == TargetKind::Class) {
    class_names_ = options.class_names.empty() ? find_class_names(*table_, options.labels[0]) : options.class_names;
    labels_ = read_classes(*table_, options.labels[0], class_names_);
  } else if (!options.labels.empty() && options.kind == TargetKind::Number) {
    labels_ = read_numbers(*table_, options.labels);
  }
  const detail::SampleSource scans =
      from_files(read_cases(*table_, file.parent_path(), options), options.io, {},
                 options.kind == TargetKind::Volume ? LabelFiles::Volumes : LabelFiles::Masks);
  set_source(labels_.defined() ? with_labels(scans, labels_.clone()) : scans);
}

std::vector<std::string> CsvDataset::column(const std::string& name) const { return table_->column(name); }

}  // namespace voxgrad
