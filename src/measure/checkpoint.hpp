#pragma once

// The finished groups of a run that has yet to end, kept as a result file. Another process can go
// on from there: after an interrupt, a fault of the device, or a plug-in's crash.

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "core/results/run.hpp"

namespace gemmscope {

/// What two runs must have in common for one to go on where the other stopped. Each key is a name
/// that a message can give.
using Settings = std::map<std::string, std::string>;

/// Of the names of all the rows that a run is to have.
inline constexpr const char* kRowsSetting = "rows";

class Checkpoint {
 public:
  /// It keeps a copy in each of `paths`. `settings` and `context` are what the run's own lack.
  Checkpoint(std::vector<std::filesystem::path> paths, Settings settings, Context context,
             Warn warn = ignore_warning);

  /// Takes the groups of the fullest of its files, and returns it; or nothing if none is there.
  /// Throws InputError if it is no unfinished run. With `resumes`, the run's context will say so.
  std::optional<std::filesystem::path> load(bool resumes);
  /// Lets the caller change each row that was loaded.
  void amend(const std::function<void(Row&)>& change);

  /// Sees a run that has no rows yet, and gives it the peaks and the findings of a loaded one.
  /// Throws InputError if that ran on another device or with other settings.
  void begin(Run& run);
  /// Whether a file holds a run with this one's settings. Only after `begin`.
  [[nodiscard]] bool is_of_this_run(const std::filesystem::path& file) const;

  /// Empty unless the group CASE/SIZE was loaded.
  [[nodiscard]] std::vector<Row> rows_of(const std::string& group) const;
  /// Saves it, unless saves have become so slow that they must be spaced out.
  void add(std::span<const Row> group, const Run& run);
  /// Saves what is unsaved.
  void save();

  /// Removes the files, once the results are safe elsewhere.
  void discard();

  [[nodiscard]] std::size_t rows_saved() const { return saved_; }
  /// The first file that holds them all.
  [[nodiscard]] const std::filesystem::path& saved_in() const { return saved_in_; }

 private:
  std::vector<std::filesystem::path> paths_;
  Settings settings_;
  Context context_;
  Warn warn_;

  std::optional<Settings> loaded_settings_;
  std::map<std::string, std::vector<Row>> loaded_;  ///< By group.

  Run kept_;
  std::size_t saved_ = 0;  ///< Of the rows in `kept_`.
  std::filesystem::path saved_in_;
  bool has_failed_ = false;
  std::chrono::steady_clock::time_point next_save_;
};

}  // namespace gemmscope
