#pragma once

// FILE.partial: the finished groups of a run that has yet to write FILE.

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/run/settings.hpp"

namespace gemmscope {

using Context = std::map<std::string, std::string>;

/// Empty for a pipe or a descriptor.
std::optional<std::filesystem::path> partial_path(std::filesystem::path out);

class Partial {
 public:
  /// With --resume it reads the file, or throws InputError. `context` is what the run's own lacks.
  /// `quiet` is for a process that goes on where another, which said it all, has crashed.
  Partial(const StudyRequest& request, Settings settings, Context context, bool quiet = false);
  Partial(const Partial&) = delete;
  Partial& operator=(const Partial&) = delete;
  /// Unless discarded, it saves what is unsaved and tells the user how to go on.
  ~Partial();

  /// Its first checkpoint throws InputError if the file is of another device or other settings.
  /// It renames the files that other runs left, so that none is replaced.
  [[nodiscard]] Keeper keeper();

  /// Adds what the run's context lacks. The first value of a key stays, so --benchmark_context
  /// cannot disguise what was run.
  void complete(Run& run) const;
  /// Removes the files, once the results are safe elsewhere.
  void discard();
  [[nodiscard]] bool has_rows() const { return saved_ > 0; }

 private:
  void read(const std::filesystem::path& path);
  void begin(const Run& run);
  void rename_other_runs() const;
  void checkpoint(const Run& run);
  void save();

  std::vector<std::filesystem::path> paths_;
  Settings settings_;
  Context context_;
  bool quiet_;

  std::filesystem::path resumed_;  ///< Empty unless a file was read.
  Settings earlier_settings_;
  std::map<std::string, std::vector<Row>> earlier_;

  Run kept_;
  bool begun_ = false;
  std::size_t seen_ = 0;   ///< Of the run's rows.
  std::size_t saved_ = 0;  ///< Of those in `kept_`.
  std::filesystem::path saved_in_;
  bool has_failed_ = false;
  std::chrono::steady_clock::time_point next_save_;
};

}  // namespace gemmscope
