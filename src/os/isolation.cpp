#include "os/isolation.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <thread>

#include "core/errors.hpp"
#include "os/os.hpp"
#include "os/signals.hpp"

namespace gemmscope::os {
namespace {

[[noreturn]] void fail(const char* call) {
  throw DeviceError(fmt::format("{}: {}", call, std::generic_category().message(errno)));
}

void flush_all() { static_cast<void>(std::fflush(nullptr)); }

Ending ending_of(int status, bool late) {
  using enum Ending::Cause;
  if (WIFEXITED(status)) return {.cause = exit, .status = WEXITSTATUS(status)};
  const int signal = WTERMSIG(status);
  Ending ending{
      .cause = late ? overdue : crash, .status = 128 + signal, .signal = strsignal(signal)};
  if (signal == SIGPIPE) ending.cause = closed_pipe;
  if (signal == SIGINT || signal == SIGTERM || interrupted()) ending.cause = interrupt;
  return ending;
}

/// Time is counted in ticks, so that a job that was suspended is not overdue when it goes on.
Ending wait_for(pid_t copy, const std::function<bool(double)>& overdue) {
  constexpr std::chrono::duration<double> kTick(0.02);
  constexpr int kTicksOfGrace = 100;
  bool late = false;
  for (int ticks_since_interrupt = 0;; std::this_thread::sleep_for(kTick)) {
    int status = 0;
    const pid_t ended = waitpid(copy, &status, WNOHANG);
    if (ended < 0) fail("waitpid");
    if (ended == copy) return ending_of(status, late);
    if (interrupted() && ticks_since_interrupt++ == 0) kill(copy, SIGTERM);
    late = late || overdue(kTick.count());
    if (late || ticks_since_interrupt > kTicksOfGrace) kill(copy, SIGKILL);
  }
}

/// An exception must not unwind into the copy of the caller, which would clean up for both.
[[noreturn]] void be_copy(pid_t parent, const std::function<int()>& work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  start_signal_thread();
  exit_at_once(getppid() == parent ? work() : 1);
}

}  // namespace

std::shared_ptr<void> shared_memory(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail("mmap");
  return {memory, [bytes](void* start) { munmap(start, bytes); }};
}

Ending run_copy(const std::function<int()>& work, const std::function<bool(double)>& overdue) {
  // If whatever started this process ignores the signal, no child would leave a status.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  flush_all();
  const pid_t parent = getpid();
  const pid_t copy = fork();
  if (copy < 0) fail("fork");
  if (copy == 0) be_copy(parent, work);
  return wait_for(copy, overdue);
}

void exit_at_once(int status) {
  flush_all();
  _exit(status);
}

DivertedStdout::DivertedStdout() : original_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
  flush_all();
  if (original_ >= 0) dup2(STDERR_FILENO, STDOUT_FILENO);
}

DivertedStdout::~DivertedStdout() {
  if (original_ < 0) return;
  flush_all();
  dup2(original_, STDOUT_FILENO);
  close(original_);
}

void* load_library_file(const std::filesystem::path& path) {
  // A name without a slash would be looked for among the system's libraries.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw InputError(dlerror());
  return library;
}

void share_library(const char* name) { dlopen(name, RTLD_NOW | RTLD_GLOBAL); }

}  // namespace gemmscope::os
