// TensorBoard's event files. It reads those of a folder in the order of their names, as one stream.
#pragma once
#include <cstdint>
#include <filesystem>
#include <string>

namespace voxgrad::data {

bool has_event_files(const std::filesystem::path& folder);

/// Starts a file that comes after the folder's others, and returns its path.
std::filesystem::path new_event_file(const std::filesystem::path& folder);
/// Adds events to the file. TensorBoard can read them as soon as this returns.
void append_events(const std::filesystem::path& file, const std::string& events);

/// One point of a curve.
std::string scalar_event(const std::string& name, double value, std::int64_t step);
/// Has TensorBoard drop the points that it has read for `step` and later, from all curves.
std::string restart_event(std::int64_t step);

}  // namespace voxgrad::data
