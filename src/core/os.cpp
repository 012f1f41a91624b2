#include "core/os.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <random>
#include <sstream>
#include <system_error>
#include <thread>
#include <vector>

#include "core/errors.hpp"
#include "core/os_write.hpp"

namespace gemmscope::os {
namespace {

namespace fs = std::filesystem;

/// What follows `key` and any colon or blanks, on the first line of `file` that starts with `key`.
std::string text_after(const fs::path& file, std::string_view key) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(key)) continue;
    return line.substr(std::min(line.find_first_not_of(": \t", key.size()), line.size()));
  }
  return {};
}

/// Empty for "max" and -1, which is how control groups say "no limit".
std::optional<std::size_t> number_after(const fs::path& file, std::string_view key = {}) {
  std::istringstream in(text_after(file, key));
  long long number = 0;
  if (in >> number && number >= 0) return static_cast<std::size_t>(number);
  return std::nullopt;
}

template <typename T>
void lower(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

/// The folder of each control group that this process is in, and of each one's ancestors.
std::vector<fs::path> group_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream in(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(in, id, ':') && std::getline(in, controllers, ':') &&
         std::getline(in, group)) {
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(group).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

/// The names that one version of control groups gives its memory figures.
struct MemoryFiles {
  const char* limit;
  const char* used;
  const char* droppable;
};
constexpr std::array<MemoryFiles, 2> kMemoryFiles{
    {{"memory.max", "memory.current", "inactive_file"},
     {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"}}};

std::optional<double> cpu_quota(const fs::path& folder) {
  double quota = 0;
  double period = 0;
  if (std::ifstream(folder / "cpu.max") >> quota >> period) return quota / period;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
  std::ifstream(folder / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) return quota / period;
  return std::nullopt;
}

std::size_t memory_figure(std::string_view key, std::optional<std::size_t> limit) {
  if (const auto kibibytes = number_after("/proc/meminfo", key)) lower(limit, *kibibytes * 1024);
  return limit.value_or(0);
}

std::atomic<bool> interrupt_seen{false};

extern "C" void on_interrupt(int signal) {
  if (!interrupt_seen.exchange(true)) return;
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

[[noreturn]] void cannot_write(const fs::path& path, int error) {
  throw InputError(
      fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(error)));
}

/// The file that `path` names once links are followed. It need not exist yet.
fs::path link_target(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path target = path;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(target, ignored); ++links) {
    if (links == kMostLinks) cannot_write(path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

using Pieces = std::span<const std::string_view>;

/// Writes, flushes to the disk and closes. Returns 0 or the first error.
int write_and_close(int file, Pieces pieces) {
  int error = 0;
  for (std::string_view piece : pieces) {
    while (error == 0 && !piece.empty()) {
      const ssize_t written = write(file, piece.data(), piece.size());
      if (written >= 0) {
        piece.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno != EINTR) {
        error = errno;
      }
    }
  }
  // Some file systems report a full disk only here. A pipe cannot be flushed, and says EINVAL.
  if (error == 0 && fsync(file) != 0 && errno != EINVAL) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  return error;
}

/// Makes a hidden file beside `target`, since a rename cannot cross file systems. Errors name
/// `path`.
fs::path write_beside(const fs::path& target, Pieces pieces, const fs::path& path) {
  fs::path temporary =
      target.parent_path() / fmt::format(".gemmscope-{}-{:08x}", getpid(), std::random_device{}());
  const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) cannot_write(path, errno);
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777U);
  if (const int error = write_and_close(file, pieces); error != 0) {
    unlink(temporary.c_str());
    cannot_write(path, error);
  }
  return temporary;
}

void check_target(const fs::path& path) {
  std::error_code ignored;
  if (path.empty()) cannot_write(path, ENOENT);
  if (fs::is_directory(path, ignored)) cannot_write(path, EISDIR);
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) cannot_write(path, errno);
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

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string cpu_name() {
  const std::string name = text_after("/proc/cpuinfo", "model name");
  return name.empty() ? "CPU" : name;
}

int usable_cpus() {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  // Rounded down: a thread beyond the quota would get all of them paused.
  return std::max(1, std::min(cpus, static_cast<int>(group_limits().cpus.value_or(cpus))));
}

void run_on_cpus(std::span<const int> cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

double seconds_kept_waiting() {
  std::ifstream in("/proc/thread-self/schedstat");
  double running_ns = 0;
  double waiting_ns = 0;
  in >> running_ns >> waiting_ns;
  return waiting_ns / 1e9;
}

std::size_t last_level_cache_bytes() {
  std::size_t largest = 0;
  std::error_code ignored;
  for (const auto& cache : fs::directory_iterator("/sys/devices/system/cpu/cpu0/cache", ignored)) {
    largest = std::max(largest, number_after(cache.path() / "size").value_or(0) * 1024);
  }
  if (largest > 0) return largest;
  return static_cast<std::size_t>(
      std::max({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0L}));
}

std::size_t total_memory_bytes() { return memory_figure("MemTotal", group_limits().memory_bytes); }

std::size_t available_memory_bytes() {
  return memory_figure("MemAvailable", group_limits().free_bytes);
}

GroupLimits group_limits(const fs::path& root) {
  GroupLimits limits;
  for (const fs::path& folder : group_folders(root)) {
    if (const auto cpus = cpu_quota(folder)) lower(limits.cpus, *cpus);
    for (const MemoryFiles& files : kMemoryFiles) {
      const auto limit = number_after(folder / files.limit);
      if (!limit) continue;
      std::size_t used = number_after(folder / files.used).value_or(0);
      used -= std::min(used, number_after(folder / "memory.stat", files.droppable).value_or(0));
      lower(limits.memory_bytes, *limit);
      lower(limits.free_bytes, *limit - std::min(used, *limit));
    }
  }
  return limits;
}

void prefer_large_pages(std::span<std::byte> memory) {
  constexpr std::size_t kLargePage = std::size_t{2} << 20U;
  void* start = memory.data();
  std::size_t bytes = memory.size();
  if (std::align(kLargePage, kLargePage, start, bytes) != nullptr) {
    madvise(start, bytes / kLargePage * kLargePage, MADV_HUGEPAGE);
  }
}

std::vector<EnergyZone> energy_zones(const fs::path& root) {
  std::vector<EnergyZone> zones;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(root / "sys/class/powercap", ignored)) {
    const fs::path& folder = entry.path();
    // AMD's zones have this name too. Those of "intel-rapl-mmio" count the same energy again.
    if (!folder.filename().string().starts_with("intel-rapl:")) continue;
    zones.push_back({text_after(folder / "name", {}), folder / "energy_uj",
                     number_after(folder / "max_energy_range_uj").value_or(0)});
  }
  return zones;
}

std::optional<std::size_t> read_microjoules(const EnergyZone& zone) {
  return number_after(zone.counter);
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

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

void check_writable(const fs::path& path) {
  check_target(path);
  // Only a real write finds a full disk or a quota.
  constexpr std::array<std::string_view, 1> kProbe{"\n"};
  if (!is_stream(path)) unlink(write_beside(link_target(path), kProbe, path).c_str());
}

void replace_file(const fs::path& path, std::string_view contents) {
  replace_file_in_pieces(path, std::array{contents});
}

void replace_file_in_pieces(const fs::path& path, Pieces pieces) {
  check_target(path);
  if (is_stream(path)) {
    const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int error = file < 0 ? errno : write_and_close(file, pieces);
    if (error != 0) cannot_write(path, error);
    return;
  }
  const fs::path target = link_target(path);
  const fs::path temporary = write_beside(target, pieces, path);
  if (std::rename(temporary.c_str(), target.c_str()) != 0) {
    const int error = errno;
    unlink(temporary.c_str());
    cannot_write(path, error);
  }
}

}  // namespace gemmscope::os
