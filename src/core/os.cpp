#include "core/os.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <system_error>

namespace gemmscope::os {
namespace {

std::atomic<bool> interrupt_seen{false};
std::atomic<bool> ctrl_c_seen{false};

/// A worker gets each signal twice: with its process group, and as its supervisor's SIGTERM.
extern "C" void on_interrupt(int signal) {
  interrupt_seen = true;
  if (signal != SIGINT || !ctrl_c_seen.exchange(true)) return;
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) == 1; }

std::optional<std::string> get_env(const char* name) {
  if (const char* value = std::getenv(name)) return value;
  return std::nullopt;
}

void set_env(const char* name, const char* value) { setenv(name, value, 1); }

void unset_env(const char* name) { unsetenv(name); }

std::string program_stamp() {
  const std::filesystem::path program = "/proc/self/exe";
  std::error_code error;
  return fmt::format("{}-{}", std::filesystem::file_size(program, error),
                     std::filesystem::last_write_time(program, error).time_since_epoch().count());
}

void* load_library(const char* name) { return dlopen(name, RTLD_NOW | RTLD_LOCAL); }

void* find_symbol(void* library, const char* name) {
  return library == nullptr ? nullptr : dlsym(library, name);
}

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return interrupt_seen; }

void survive_closed_pipes() { static_cast<void>(std::signal(SIGPIPE, SIG_IGN)); }

}  // namespace gemmscope::os
