#pragma once

// With the other os*.hpp, every call to the operating system, so that a port touches only those.

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace gemmscope::os {

/// Whether `stream`, such as stdout or stderr, is a terminal.
bool is_terminal(std::FILE* stream);

std::optional<std::string> get_env(const char* name);
/// Neither of these may run while another thread reads the environment.
void set_env(const char* name, const char* value);
void unset_env(const char* name);

/// The size and time of this program's file, which every new build of it changes.
std::string program_stamp();

std::string host_name();
std::string cpu_name();
/// The CPUs that this process may keep busy, given its affinity mask and its container's quota.
int usable_cpus();
/// Lets this thread, and those that it starts, run on any of these CPUs.
void run_on_cpus(std::span<const int> cpus);
/// How long this thread has been ready to run but had no CPU; 0 if the system does not say.
double seconds_kept_waiting();
/// The last-level caches that this process can fill, together; 0 if the system does not say.
std::size_t last_level_cache_bytes();
/// The same for so many threads on `cpus`, from the `sys` folder under `root`.
std::size_t cache_bytes_of(std::span<const int> cpus, int threads,
                           const std::filesystem::path& root = "/");
/// Both respect a container's memory limit.
std::size_t total_memory_bytes();
std::size_t available_memory_bytes();
/// Asks for large pages behind as much of `memory` as they fit. The system may decline.
void prefer_large_pages(std::span<std::byte> memory);

/// What a control group and its ancestors allow. An empty field is no limit.
struct GroupLimits {
  std::optional<std::size_t> memory_bytes;
  std::optional<std::size_t> free_bytes;  ///< Counts file cache that can be dropped as free.
  std::optional<double> cpus;
};

/// The limits on this process, from the `proc` and `sys` folders under `root`.
GroupLimits group_limits(const std::filesystem::path& root = "/");

/// A part of the processor whose energy RAPL counts.
struct EnergyZone {
  std::string name;  ///< Such as "package-0", "core" or "dram".
  std::filesystem::path counter;
  std::size_t range = 0;  ///< The microjoules at which it wraps around; 0 if unknown.
};

/// From the `sys` folder under `root`.
std::vector<EnergyZone> energy_zones(const std::filesystem::path& root = "/");
std::optional<std::size_t> read_microjoules(const EnergyZone& zone);

/// A shared library, which stays loaded; null if it is absent. A null name is the whole process.
void* load_library(const char* name);
/// Null if `library` is null or has no such symbol.
void* find_symbol(void* library, const char* name);

/// From now on SIGINT and SIGTERM only set `interrupted`, but a second SIGINT ends the process.
void catch_interrupts();
bool interrupted();
/// A stop is requested through it once `interrupted` is set.
std::stop_token interrupt_token();

/// From now on a write to a pipe that has no reader fails with EPIPE, and the process lives on.
void survive_closed_pipes();

/// Whether `path` is a pipe or a device, which cannot be read twice or replaced by a rename.
bool is_stream(const std::filesystem::path& path);

/// Throws InputError if `replace_file` could not write to `path`. Changes nothing.
void check_writable(const std::filesystem::path& path);

/// Gives `path` these contents, or throws InputError and leaves it as it was. A symbolic link is
/// followed and an old file's permissions are kept. A pipe, a device or a descriptor is written in
/// place.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace gemmscope::os
