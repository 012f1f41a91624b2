#include "measure/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/kernel.hpp"
#include "io/results/results.hpp"
#include "os/os.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSettingPrefix = "resume ";

/// Of files that one run wrote, the longest has the most rows: the others' disks may have filled
/// up.
std::optional<fs::path> fullest(std::span<const fs::path> paths) {
  std::optional<fs::path> found;
  std::uintmax_t most = 0;
  for (const fs::path& path : paths) {
    std::error_code absent;
    const std::uintmax_t size = fs::file_size(path, absent);
    if (absent || (found && size <= most)) continue;
    found = path;
    most = size;
  }
  return found;
}

Settings settings_in(const Context& context) {
  Settings settings;
  for (const auto& [key, value] : context) {
    if (key.starts_with(kSettingPrefix)) settings[key.substr(kSettingPrefix.size())] = value;
  }
  return settings;
}

/// The device and its software, and the context of a run that has just begun.
Settings settings_of(const Run& run) {
  const DeviceInfo& device = run.device;
  Settings settings = run.context;
  settings.insert(device.versions.begin(), device.versions.end());
  // A CPU has no identity but its machine's.
  settings["device"] = fmt::format("{} with {} cores, {}", device.name, device.cores,
                                   device.uuid.empty() ? os::host_name() : device.uuid);
  return settings;
}

/// Names the first setting that differs, and the device before any other.
Refusal difference(Settings before, Settings now) {
  std::vector<std::string> names{"device", "build", kRowsSetting};
  for (const Settings* settings : {&before, &now}) {
    for (const auto& [name, value] : *settings) names.push_back(name);
  }
  for (const std::string& name : names) {
    const std::string& old_value = before.try_emplace(name, "none").first->second;
    const std::string& new_value = now.try_emplace(name, "none").first->second;
    if (old_value == new_value) continue;
    if (name == kRowsSetting) return "other rows are selected";
    return fmt::format("the {} was {}, and is {}", name, old_value, new_value);
  }
  return std::nullopt;
}

}  // namespace

Checkpoint::Checkpoint(std::vector<fs::path> paths, Settings settings, Context context, Warn warn)
    : paths_(std::move(paths)),
      settings_(std::move(settings)),
      context_(std::move(context)),
      warn_(std::move(warn)) {
  for (const auto& [key, value] : context_) {
    if (key.starts_with("env_")) settings_[key] = value;
  }
}

std::optional<fs::path> Checkpoint::load(bool resumes) {
  const std::optional<fs::path> path = fullest(paths_);
  if (!path) return path;
  kept_ = read_run(*path);
  if (!kept_.context.contains(kIncompleteKey)) {
    throw InputError(fmt::format("cannot resume '{}': it is no unfinished run", path->string()));
  }
  if (resumes) kept_.context.emplace(kResumedKey, kept_.context["date"]);
  loaded_settings_ = settings_in(kept_.context);
  for (const Row& row : kept_.rows) loaded_[row.group_name()].push_back(row);
  saved_ = kept_.rows.size();
  saved_in_ = *path;
  return path;
}

void Checkpoint::amend(const std::function<void(Row&)>& change) {
  std::ranges::for_each(kept_.rows, change);
  for (auto& [group, rows] : loaded_) std::ranges::for_each(rows, change);
}

void Checkpoint::begin(Run& run) {
  settings_.merge(settings_of(run));
  // A path need not be UTF-8, and must still read back as it was written.
  for (auto& [name, value] : settings_) value = fmt::format("{:?}", value);
  if (loaded_settings_) {
    if (const Refusal refusal = difference(*loaded_settings_, settings_)) {
      throw InputError(fmt::format("cannot resume '{}': {}. Without --resume, the run starts anew",
                                   saved_in_.string(), *refusal));
    }
    // All rows are set against one measurement of the device.
    run.peaks = kept_.peaks;
    run.ceilings = kept_.ceilings;
    if (run.idle_watts && kept_.idle_watts) run.idle_watts = kept_.idle_watts;
    // These were found while rows ran, and those rows will not run again.
    for (const char* key : {kReferenceCorrectKey, kSharedKey, kResumedKey}) {
      if (kept_.context.contains(key)) run.context[key] = kept_.context.at(key);
    }
  }
  std::vector<Row> earlier = std::move(kept_.rows);
  kept_ = run;
  kept_.rows = std::move(earlier);
}

bool Checkpoint::is_of_this_run(const fs::path& file) const {
  return settings_in(context_in(file)) == settings_;
}

std::vector<Row> Checkpoint::rows_of(const std::string& group) const {
  const auto found = loaded_.find(group);
  return found == loaded_.end() ? std::vector<Row>() : found->second;
}

void Checkpoint::add(std::span<const Row> group, const Run& run) {
  if (!loaded_.contains(group.front().group_name())) {
    kept_.rows.insert(kept_.rows.end(), group.begin(), group.end());
  }
  kept_.context = run.context;
  if (std::chrono::steady_clock::now() >= next_save_) save();
}

void Checkpoint::save() {
  using namespace std::chrono_literals;
  const auto is_skipped = [](const Row& row) { return row.status == Status::skipped; };
  if (paths_.empty() || kept_.rows.size() == saved_ || std::ranges::all_of(kept_.rows, is_skipped))
    return;
  const auto start = std::chrono::steady_clock::now();
  kept_.context.insert(context_.begin(), context_.end());
  kept_.context[kIncompleteKey] = "true";
  for (const auto& [name, value] : settings_)
    kept_.context[std::string(kSettingPrefix) + name] = value;
  const std::string text = to_json(kept_);
  for (const fs::path& path : paths_) {
    try {
      os::replace_file(path, text);
      if (std::exchange(saved_, kept_.rows.size()) != kept_.rows.size()) saved_in_ = path;
    } catch (const InputError& error) {
      if (!std::exchange(has_failed_, true)) warn_(error.what());
    }
  }
  // The whole file is written each time, which must not become a large share of a long run.
  const auto taken = std::chrono::steady_clock::now() - start;
  if (taken > 50ms) next_save_ = start + 20 * taken;
}

void Checkpoint::discard() {
  std::error_code ignored;
  for (const fs::path& path : paths_) fs::remove(path, ignored);
  kept_.rows.clear();
  saved_ = 0;
}

}  // namespace gemmscope
