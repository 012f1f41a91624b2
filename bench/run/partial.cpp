#include "bench/run/partial.hpp"

#include <fmt/format.h>

#include "bench/console.hpp"
#include "bench/run/settings.hpp"
#include "core/errors.hpp"
#include "os/write.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

std::string rows_text(std::size_t count) {
  return fmt::format("{} finished row{}", count, count == 1 ? "" : "s");
}

/// The first of PATH.1, PATH.2 and so on that is free.
fs::path numbered_path(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path numbered = fmt::format("{}.{}", path.string(), number);
    if (std::error_code absent; !fs::exists(fs::symlink_status(numbered, absent))) return numbered;
  }
}

std::vector<fs::path> partial_paths(const StudyRequest& request) {
  std::vector<fs::path> paths;
  for (const fs::path& out : request.out) {
    if (const auto path = partial_path(out)) paths.push_back(*path);
  }
  return paths;
}

/// A study with plug-ins has a copy of its own, whatever files the user asks for.
Checkpoint make_checkpoint(std::vector<fs::path> paths, const StudyRequest& request,
                           const Case& study, const Context& context, const PluginHost* host) {
  if (host) paths.push_back(host->checkpoint_path());
  return {paths, paths.empty() ? Settings() : settings_of(request, study, host), context,
          console::warning};
}

}  // namespace

std::optional<fs::path> partial_path(fs::path out) {
  if (os::is_written_in_place(out)) return std::nullopt;
  return out += ".partial";
}

Partial::Partial(const StudyRequest& request, const Case& study, const Context& context,
                 PluginHost* host)
    : paths_(partial_paths(request)),
      checkpoint_(make_checkpoint(paths_, request, study, context, host)) {
  if (host && host->has_happened("started")) {
    checkpoint_.load(/*resumes=*/host->has_happened("resumed"));
    started_ = true;
  } else if (request.resume) {
    resumes_ = checkpoint_.load(/*resumes=*/true).has_value();
    if (resumes_ && host) host->first_time("resumed");
    if (!resumes_)
      console::note("there is no unfinished run to resume, so this one starts at the beginning");
  }
}

Partial::~Partial() {
  try {
    checkpoint_.save();
    if (!started_ || !has_rows()) return;
    console::note(fmt::format("{} kept in '{}': add --resume to go on",
                              rows_text(checkpoint_.rows_saved()),
                              checkpoint_.saved_in().string()));
  } catch (const std::exception& error) {
    console::error(error.what());
  }
}

Observer Partial::watch(Observer observer) {
  observer.started = [this, started = observer.started](const Run& run) {
    if (resumes_) {
      console::note(fmt::format("taking {} from '{}'", rows_text(checkpoint_.rows_saved()),
                                checkpoint_.saved_in().string()));
    }
    rename_other_runs();
    started_ = true;
    if (started) started(run);
  };
  return observer;
}

void Partial::rename_other_runs() const {
  for (const fs::path& path : paths_) {
    std::error_code error;
    if (!fs::exists(path, error)) continue;
    if (resumes_ && checkpoint_.is_of_this_run(path)) continue;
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

}  // namespace gemmscope
