#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "core/results/recorded.hpp"
#include "io/json_file.hpp"

namespace gemmscope {

/// In the context of every file that gemmscope writes.
inline constexpr const char* kFormatKey = "gemmscope_format";

/// Reads Google Benchmark's JSON, be it ours or another program's. Throws InputError with one line
/// that names the file and the fault.
RecordedRun read_results(const std::filesystem::path& path);

/// The same, for a reader that wants more of the file. `visitors` see its context and its entries
/// as they are read, and then `finish` gets the run. Any of them may throw InputError.
void read_results(const std::filesystem::path& path, JsonVisitors visitors,
                  const std::function<void(RecordedRun)>& finish);

/// Reads no further than the context. Empty if the file has none, or is not JSON.
std::map<std::string, std::string> context_in(const std::filesystem::path& path);

/// A row's name, without what our files add to it for Google Benchmark's tools.
std::string without_time_suffix(std::string name);

}  // namespace gemmscope
