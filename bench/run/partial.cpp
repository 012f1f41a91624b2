#include "bench/run/partial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/cases/predictions.hpp"
#include "bench/console.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "os/write.hpp"
#include "io/results/read_results.hpp"
#include "io/results/read_run.hpp"
#include "io/results/results.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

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

std::string rows_text(std::size_t count) {
  return fmt::format("{} finished row{}", count, count == 1 ? "" : "s");
}

Settings settings_in(const Context& context) {
  Settings settings;
  for (const auto& [key, value] : context) {
    if (key.starts_with(kSettingPrefix)) settings[key.substr(kSettingPrefix.size())] = value;
  }
  return settings;
}

/// The first of PATH.1, PATH.2 and so on that is free.
fs::path numbered_path(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path numbered = fmt::format("{}.{}", path.string(), number);
    if (std::error_code absent; !fs::exists(fs::symlink_status(numbered, absent))) return numbered;
  }
}

}  // namespace

std::optional<fs::path> partial_path(fs::path out) {
  if (os::is_written_in_place(out)) return std::nullopt;
  return out += ".partial";
}

Partial::Partial(const StudyRequest& request, Settings settings, Context context, bool quiet)
    : settings_(std::move(settings)), context_(std::move(context)), quiet_(quiet) {
  for (const fs::path& out : request.out) {
    if (const auto path = partial_path(out)) paths_.push_back(*path);
  }
  for (const auto& [key, value] : context_) {
    if (key.starts_with("env_")) settings_[key] = value;
  }
  if (!request.resume) return;
  if (const auto found = fullest(paths_)) {
    read(*found);
  } else if (!quiet_) {
    console::note("there is no unfinished run to resume, so this one starts at the beginning");
  }
}

Partial::~Partial() {
  try {
    save();
    if (!begun_ || !has_rows()) return;
    console::note(fmt::format("{} kept in '{}': add --resume to go on", rows_text(saved_),
                              saved_in_.string()));
  } catch (const std::exception& error) {
    console::error(error.what());
  }
}

void Partial::read(const fs::path& path) {
  const SavedRun saved = read_run(path);
  if (saved.context(kIncompleteKey).empty()) {
    throw InputError(fmt::format("cannot resume '{}': it is no unfinished run", path.string()));
  }
  resumed_ = saved_in_ = path;
  earlier_settings_ = settings_in(saved.run.context);
  for (const auto& [key, value] : saved.run.context) {
    // These were found while rows ran, and those rows will not run again.
    if (key == kReferenceCorrectKey || key == kSharedKey || key == kResumedKey)
      context_[key] = value;
  }
  context_.emplace(kResumedKey, saved.context("date"));
  kept_.rows = rows_as_run(saved);
  saved_ = kept_.rows.size();
  for (const Row& row : kept_.rows) earlier_[row.group_name()].push_back(row);
}

Keeper Partial::keeper() {
  if (paths_.empty()) return {};
  return {.checkpoint = [this](const Run& run) { begun_ ? checkpoint(run) : begin(run); },
          .kept =
              [this](const std::string& name) {
                return earlier_.contains(name) ? earlier_.at(name) : std::vector<Row>();
              }};
}

void Partial::begin(const Run& run) {
  settings_.merge(settings_of(run));
  // A path need not be UTF-8, and must still read back as it was written.
  for (auto& [name, value] : settings_) value = fmt::format("{:?}", value);
  if (!resumed_.empty()) {
    if (const Refusal refusal = difference(earlier_settings_, settings_)) {
      throw InputError(fmt::format("cannot resume '{}': {}. Without --resume, the run starts anew",
                                   resumed_.string(), *refusal));
    }
    if (!quiet_)
      console::note(fmt::format("taking {} from '{}'", rows_text(saved_), resumed_.string()));
  }
  if (!quiet_) rename_other_runs();
  std::vector<Row> earlier = std::move(kept_.rows);
  kept_ = run;
  kept_.rows = std::move(earlier);
  begun_ = true;
}

void Partial::rename_other_runs() const {
  for (const fs::path& path : paths_) {
    std::error_code error;
    if (!fs::exists(path, error)) continue;
    if (!resumed_.empty() && settings_in(context_in(path)) == settings_) continue;
    const fs::path kept = numbered_path(path);
    fs::rename(path, kept, error);
    if (error) {
      throw InputError(fmt::format("cannot rename the unfinished run in '{}': {}", path.string(),
                                   error.message()));
    }
    console::note(fmt::format(
        "an earlier unfinished run is now in '{}': to go on with it, name it '{}' and add --resume",
        kept.string(), path.string()));
  }
}

void Partial::checkpoint(const Run& run) {
  for (; seen_ < run.rows.size(); ++seen_) {
    const Row& row = run.rows[seen_];
    if (!earlier_.contains(row.group_name())) kept_.rows.push_back(row);
  }
  kept_.context = run.context;
  if (std::chrono::steady_clock::now() >= next_save_) save();
}

void Partial::save() {
  const auto is_skipped = [](const Row& row) { return row.status == Status::skipped; };
  if (kept_.rows.size() == saved_ || std::ranges::all_of(kept_.rows, is_skipped)) return;
  const auto start = std::chrono::steady_clock::now();
  complete(kept_);
  kept_.context[kIncompleteKey] = "true";
  for (const auto& [name, value] : settings_)
    kept_.context[std::string(kSettingPrefix) + name] = value;
  const std::string text = to_json(kept_);
  for (const fs::path& path : paths_) {
    try {
      os::replace_file(path, text);
      if (std::exchange(saved_, kept_.rows.size()) != kept_.rows.size()) saved_in_ = path;
    } catch (const InputError& error) {
      if (!std::exchange(has_failed_, true)) console::warning(error.what());
    }
  }
  // The whole file is written each time, which must not become a large share of a long run.
  const auto taken = std::chrono::steady_clock::now() - start;
  if (taken > 50ms) next_save_ = start + 20 * taken;
}

void Partial::complete(Run& run) const { run.context.insert(context_.begin(), context_.end()); }

void Partial::discard() {
  std::error_code ignored;
  for (const fs::path& path : paths_) fs::remove(path, ignored);
  kept_.rows.clear();
  saved_ = 0;
}

}  // namespace gemmscope
