#pragma once

// FILE.partial, which is where a command keeps the checkpoint of a run that has yet to write FILE.

#include <filesystem>
#include <optional>
#include <vector>

#include "bench/options/study_options.hpp"
#include "bench/plugins/host.hpp"
#include "measure/checkpoint.hpp"
#include "measure/session.hpp"

namespace gemmscope {

/// Empty for a pipe or a descriptor.
std::optional<std::filesystem::path> partial_path(std::filesystem::path out);

class Partial {
 public:
  /// Loads an earlier run under --resume, and its own after a plug-in's crash. `context` is what
  /// the run's own lacks, and `host` is null unless there are plug-ins. Throws InputError.
  Partial(const StudyRequest& request, const Case& study, const Context& context, PluginHost* host);
  Partial(const Partial&) = delete;
  Partial& operator=(const Partial&) = delete;
  /// Unless the checkpoint was discarded, it saves what is unsaved and tells the user how to go on.
  ~Partial();

  [[nodiscard]] Checkpoint& checkpoint() { return checkpoint_; }
  /// Once the run has started, the files that other runs left are renamed, so that none is
  /// replaced.
  [[nodiscard]] Observer watch(Observer observer);
  [[nodiscard]] bool has_rows() const { return !paths_.empty() && checkpoint_.rows_saved() > 0; }

 private:
  void rename_other_runs() const;

  std::vector<std::filesystem::path> paths_;
  Checkpoint checkpoint_;
  bool resumes_ = false;
  bool started_ = false;
};

}  // namespace gemmscope
