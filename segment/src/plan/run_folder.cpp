#include "plan/run_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <limits>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "limits.hpp"
#include "plan/plan.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace voxgrad::segment {

void RunFolder::check_is_run() const {
  if (!is_run()) fail("{}: expected a run folder, with a run.json in it", root.string());
  check_format_version(Json::read(settings));
}

void RunFolder::check_is_free() const {
  if (is_run()) fail("{}: holds a run already; resume it, or choose another folder", root.string());
  for (const Path& file : {weights, checkpoint, log, validation, report}) {
    if (std::filesystem::exists(file)) fail("{}: would be replaced; choose another folder", file.string());
  }
}

RunSettings RunFolder::read_settings() const {
  using Label = std::numeric_limits<std::int32_t>;
  const Json json = Json::read(settings);
  check_format_version(json);
  RunSettings chosen = {.seed = static_cast<std::uint64_t>(json.at("seed").whole_number(0, max_seed))};
  if (json.has("steps")) {
    chosen.steps = json.at("steps").whole_number(1, max_steps);
  } else {
    chosen.minutes = json.at("minutes").number(0, max_minutes);
  }
  if (json.has("ignore_label")) chosen.ignore_label = json.at("ignore_label").whole_number(Label::min(), Label::max());
  return chosen;
}

void RunFolder::write_settings(const RunSettings& chosen, const Dataset& dataset, const Split& split) const {
  const auto or_null = [](const auto& value) { return value ? fmt::format("{}", *value) : "null"; };
  const auto names = [&](const std::vector<std::size_t>& places) {
    std::vector<std::string> lines;
    lines.reserve(places.size());
    for (const std::size_t place : places) lines.push_back("\n    " + json_text(dataset.cases[place].name));
    return join(lines, ",") + (lines.empty() ? "" : "\n  ");
  };
  save_text(settings, fmt::format(R"({{
  "format_version": {},
  "seed": {},
  "steps": {},
  "minutes": {},
  "ignore_label": {},
  "train": [{}],
  "val": [{}]
}}
)",
                                  format_version, chosen.seed, or_null(chosen.steps), or_null(chosen.minutes),
                                  or_null(chosen.ignore_label), names(split.training), names(split.validation)));
}

void make_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
}

void save_text(const Path& file, const std::string& text) { write_atomically("saving", file, text); }

FolderLock::FolderLock(const RunFolder& folder)
    : cache_(folder.cache), descriptor_(::open(folder.root.c_str(), O_RDONLY | O_CLOEXEC)) {
  // Some network file systems have no locks, and fail in other ways. Training there is better than refusing to.
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(descriptor_);
    fail("{}: another process is training in this folder", folder.root.string());
  }
}

FolderLock::~FolderLock() {
  std::error_code ignored;
  std::filesystem::remove_all(cache_, ignored);
  ::close(descriptor_);
}

}  // namespace voxgrad::segment
