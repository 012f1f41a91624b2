#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "os/signals.hpp"

namespace gemmscope::os {

/// As `replace_file`, with the pieces one after another: large arrays need no copy.
void replace_file_in_pieces(const std::filesystem::path& path,
                            std::span<const std::string_view> pieces);

/// Whether `path` is a pipe, a device or a descriptor such as /dev/stdout, whatever that leads to.
bool is_written_in_place(const std::filesystem::path& path);

/// Whether two paths name one file, which need not exist yet.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Keeps other runs from writing a file, by a lock on a hidden file beside it. Where the file
/// system has no locks, it does nothing.
class WriteLock {
 public:
  /// Throws InputError if another has the lock.
  explicit WriteLock(const std::filesystem::path& path);
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock();

 private:
  int descriptor_ = -1;
  std::optional<TemporaryPath> file_;
};

}  // namespace gemmscope::os
