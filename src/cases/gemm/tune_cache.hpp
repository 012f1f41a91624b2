#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/errors.hpp"

namespace gemmscope {

/// The labels of the configurations that were fastest, kept in a file from run to run.
class TuneCache {
 public:
  /// Reads `path` if it exists. A file that is damaged, or from a build other than `build`, is
  /// ignored with a warning. A damaged one may be no cache at all, and is never replaced.
  TuneCache(std::filesystem::path path, std::string build, std::string device, Warn warn);

  [[nodiscard]] std::optional<std::string> find(const std::string& key) const;
  /// Writes the file at once, so that an interrupted run keeps what it found. Failure is a warning.
  void store(const std::string& key, const std::string& label);

 private:
  void read(const Warn& warn);

  std::filesystem::path path_;
  std::string build_;
  std::string device_;
  Warn warn_;
  std::map<std::string, std::map<std::string, std::string>> winners_;  ///< By device, then key.
  bool writable_ = true;
};

}  // namespace gemmscope
