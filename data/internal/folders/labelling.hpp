// What the values in a dataset's masks mean. It is the "labels" of dataset.json, and a run and its masks keep it in the
// same form.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include <voxgrad/volume_io.hpp>

#include "text/json.hpp"

namespace voxgrad::data {

struct Labelling {
  LabelNames names = {};                        ///< of every label that is listed, but the ignored one
  std::optional<std::int32_t> background = {};  ///< the label that is named "background"
  std::optional<std::int32_t> ignored = {};     ///< the label that is named "ignore"
  /// Structures of several labels, such as nnU-Net's {"whole tumor": [1, 2, 3]}. They are scored, and not trained.
  std::map<std::string, std::set<std::int32_t>> regions = {};
  std::string ignored_name = "ignore";  ///< what the masks' segments call the ignored label

  /// The names that a segment could have: those that are not made up, and the ignored label's.
  LabelNames segment_names() const;
  /// Takes from `other` what this does not say, as far as the two do not give a label different meanings.
  void fill_from(const Labelling& other);
};

/// Two names stand for one structure if their keys are equal. Letter case and separators do not count, except between
/// digits, as in "tooth 1.1".
std::string structure_key(const std::string& name);

/// For a label that has no name: "label 3".
std::string default_label_name(std::int32_t label);

/// From the Decathlon's {"1": "liver"}, or from nnU-Net's {"liver": 1}. It adds to `warnings`.
Labelling read_labels_entry(const Json& labels, std::vector<std::string>& warnings);

/// As voxseg's own files store it.
nlohmann::ordered_json write_labelling(const Labelling& labelling);
Labelling read_labelling(const Json& json);

}  // namespace voxgrad::data
