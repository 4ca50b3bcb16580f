// Reading the settings of a recorded op.
#pragma once
#include <string_view>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// The setting of that name and type, or null if the entry has none.
template <class T>
const T* find_setting(const TapeEntry& entry, std::string_view name) {
  for (const OpSetting& setting : entry.settings) {
    if (setting.name == name) return std::get_if<T>(&setting.value);
  }
  return nullptr;
}

template <class T>
T setting_or(const TapeEntry& entry, std::string_view name, T otherwise) {
  const T* const found = find_setting<T>(entry, name);
  return found != nullptr ? *found : otherwise;
}

/// `attributes`, followed by the text of the settings that are shown.
Attributes with_text_of(const OpSettings& settings, Attributes attributes);

}  // namespace voxgrad
