// The processors, memory and energy counters that this process has.

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>
#include <system_error>
#include <thread>
#include <vector>

#include "os/os.hpp"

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

}  // namespace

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

std::size_t cache_bytes_of(std::span<const int> cpus, int threads, const fs::path& root) {
  std::map<std::string, std::size_t> caches;  // By the CPUs that share each.
  for (const int cpu : cpus) {
    if (std::ssize(caches) == threads) break;
    const fs::path folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
    std::size_t largest = 0;
    std::string sharers;
    std::error_code ignored;
    for (const auto& cache : fs::directory_iterator(folder / "cache", ignored)) {
      const std::size_t bytes = number_after(cache.path() / "size").value_or(0) * 1024;
      if (bytes <= largest) continue;
      largest = bytes;
      sharers = text_after(cache.path() / "shared_cpu_list", "");
    }
    caches[sharers] = largest;
  }
  std::size_t total = 0;
  for (const auto& [sharers, bytes] : caches) total += bytes;
  return total;
}

std::size_t last_level_cache_bytes() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) != 0) cpus.push_back(cpu);
  }
  if (const std::size_t bytes = cache_bytes_of(cpus, usable_cpus()); bytes > 0) return bytes;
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

}  // namespace gemmscope::os
