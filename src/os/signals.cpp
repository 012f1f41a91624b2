#include "os/signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <mutex>
#include <semaphore>
#include <set>
#include <system_error>
#include <utility>

#include "os/os.hpp"

namespace gemmscope::os {
namespace {

namespace fs = std::filesystem;

std::atomic<bool> catching{false};

/// It is never destroyed, since the signal thread outlives main.
std::stop_source& interrupt() {
  static auto* const source = new std::stop_source;
  return *source;
}

struct TemporaryPaths {
  std::mutex mutex;
  std::set<fs::path> paths;
};

/// It is never destroyed, since a signal may come while the process exits.
TemporaryPaths& temporary_paths() {
  static auto* const kPaths = new TemporaryPaths;
  return *kPaths;
}

sigset_t interrupt_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void end_process_by(int signal) {
  const std::scoped_lock lock(temporary_paths().mutex);
  std::error_code ignored;
  for (const fs::path& path : temporary_paths().paths) fs::remove_all(path, ignored);
  const sigset_t signals = interrupt_signals();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

/// A worker gets each signal twice: with its process group, and as its supervisor's SIGTERM.
void wait_for_signals() {
  const sigset_t signals = interrupt_signals();
  bool ctrl_c_seen = false;
  for (int signal = 0; sigwait(&signals, &signal) == 0;) {
    if (catching) {
      interrupt().request_stop();
      if (signal == SIGINT && std::exchange(ctrl_c_seen, true)) end_process_by(signal);
    } else if (!is_ignored(signal)) {
      end_process_by(signal);
    }
  }
}

/// One that the signal thread has yet to take, or that was sent to the calling thread.
bool is_pending_here() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

/// A signal that was sent to one thread stays pending there, where only /proc shows it. That is
/// slow to read, so most calls do not look.
bool is_pending_in_a_thread() {
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> next_look;
  if (Clock::now() < next_look.load()) return false;
  next_look = Clock::now() + std::chrono::milliseconds(250);
  constexpr std::uint64_t kInterrupts = (1U << (SIGINT - 1U)) | (1U << (SIGTERM - 1U));
  std::error_code ignored;
  for (const auto& thread : fs::directory_iterator("/proc/self/task", ignored)) {
    std::ifstream status(thread.path() / "status");
    for (std::string word; status >> word && word != "SigPnd:";) continue;
    if (std::uint64_t pending = 0; status >> std::hex >> pending && (pending & kInterrupts) != 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

void start_signal_thread() {
  static pid_t started_in = 0;
  if (std::exchange(started_in, getpid()) == getpid()) return;
  temporary_paths().paths.clear();  // After a fork, they are the parent's.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const sigset_t signals = interrupt_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A thread that is still starting may hold a lock, which a fork would copy.
  static std::binary_semaphore running(0);
  // Not a std::thread, whose state on the heap a forked child would leak.
  const auto run = [](void* /*nothing*/) -> void* {
    running.release();
    wait_for_signals();
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, run, nullptr) != 0) {
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // So that they still end the process.
    return;
  }
  pthread_detach(thread);
  running.acquire();
}

void catch_interrupts() {
  catching = true;
  start_signal_thread();
}

bool interrupted() {
  if (catching && !interrupt().stop_requested() &&
      (is_pending_here() || is_pending_in_a_thread())) {
    interrupt().request_stop();
  }
  return interrupt().stop_requested();
}

std::stop_token interrupt_token() { return interrupt().get_token(); }

void survive_closed_pipes() { static_cast<void>(std::signal(SIGPIPE, SIG_IGN)); }

TemporaryPath::TemporaryPath(fs::path path) : path_(std::move(path)) {
  const std::scoped_lock lock(temporary_paths().mutex);
  temporary_paths().paths.insert(path_);
}

TemporaryPath::~TemporaryPath() {
  const std::scoped_lock lock(temporary_paths().mutex);
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  temporary_paths().paths.erase(path_);
}

}  // namespace gemmscope::os
