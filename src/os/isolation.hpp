#pragma once

// The operating system's calls for running code that may crash, hang or print.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace gemmscope::os {

/// Zeroed memory that this process shares with the copies that `run_copy` makes of it.
std::shared_ptr<void> shared_memory(std::size_t bytes);

/// How a process ended.
struct Ending {
  enum class Cause : std::uint8_t { exit, crash, overdue, interrupt, closed_pipe };
  Cause cause = Cause::exit;
  int status = 0;      ///< As a shell would give it.
  std::string signal;  ///< Of a crash, such as "Segmentation fault".
};

/// Runs `work` in a copy of this process, which must have no GPU open, and no other thread but the
/// one for signals. What it returns is the exit status. The copy is killed once `overdue`, which is
/// told the seconds since it was last asked, says so; soon after an interrupt; or if this process
/// dies. Throws DeviceError.
Ending run_copy(const std::function<int()>& work, const std::function<bool(double)>& overdue);

/// Runs no destructor and no exit handler, since those of a loaded library may crash or hang.
[[noreturn]] void exit_at_once(int status);

/// While this lives, whatever is written to stdout goes to stderr.
class DivertedStdout {
 public:
  DivertedStdout();
  DivertedStdout(const DivertedStdout&) = delete;
  DivertedStdout& operator=(const DivertedStdout&) = delete;
  ~DivertedStdout();

 private:
  int original_;
};

/// Loads the library for good. Throws InputError with the loader's reason.
void* load_library_file(const std::filesystem::path& path);

/// Offers a system library's symbols to those that are loaded later. An absent one is ignored.
void share_library(const char* name);

}  // namespace gemmscope::os
