#pragma once

// What a study has finished, kept on disk so that another process can go on from there. Unlike a
// result file it loses nothing of a row, and only the build that wrote it can read it.

#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.hpp"

namespace gemmscope {

/// Each `add` function is on disk when it returns, or throws InputError.
class Journal {
 public:
  /// Reads the file if there is one, and drops a last record that was cut off.
  explicit Journal(std::filesystem::path path);

  /// Keeps what was measured before any row: peaks, ceilings and idle power, and the context.
  void add_start(const Run& run);
  void add_group(std::span<const Result> rows);
  /// False if it was there already.
  bool add_warning(std::string_view message);

  [[nodiscard]] bool has_start() const { return start_.has_value(); }
  /// Gives `run` what `add_start` kept, if anything.
  void restore_start(Run& run) const;
  [[nodiscard]] const std::vector<Result>& rows() const { return rows_; }

 private:
  void append(const std::string& record);
  void take(std::string_view record);

  std::filesystem::path path_;
  std::optional<Run> start_;
  std::vector<Result> rows_;
  std::set<std::string> warnings_;
};

}  // namespace gemmscope
