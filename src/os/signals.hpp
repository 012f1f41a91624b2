#pragma once

// No signal handler is ever installed: oneDNN's GEMM keeps data where one would put its frame.
// SIGINT and SIGTERM are blocked in every thread, and one thread waits for them.

#include <filesystem>

namespace gemmscope::os {

/// Call it before any other thread starts, and again after a fork. Until `catch_interrupts`, either
/// signal still ends the process. A write past the limit on a file's size fails from now on.
void start_signal_thread();

/// A file or a folder that is removed with this object, or when an interrupt ends the process.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::filesystem::path path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  [[nodiscard]] const std::filesystem::path& get() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace gemmscope::os
