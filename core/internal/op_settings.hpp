// Reading the settings of a recorded op.
#pragma once
#include <string_view>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// The setting of that name and type, or null if there is none.
template <class T>
const T* find_setting(const OpSettings& settings, std::string_view name) {
  for (const OpSetting& setting : settings) {
    if (setting.name == name) return std::get_if<T>(&setting.value);
  }
  return nullptr;
}

template <class T>
T setting_or(const TapeEntry& entry, std::string_view name, T otherwise) {
  const T* const found = find_setting<T>(entry.settings, name);
  return found != nullptr ? *found : otherwise;
}

/// The setting "axis" or "axes", as a list.
inline Shape axes_of(const TapeEntry& entry) {
  const auto* const only = find_setting<std::int64_t>(entry.settings, "axis");
  return only != nullptr ? Shape{*only} : setting_or<Shape>(entry, "axes", {});
}

}  // namespace voxgrad
