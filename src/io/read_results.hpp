#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "core/recorded.hpp"

namespace gemmscope {

/// Reads Google Benchmark's JSON, be it ours or another program's. Throws InputError with one line
/// that names the file and the fault.
RecordedRun read_results(const std::filesystem::path& path);

// Its two steps, for readers that want more of the file. The first puts the file's name into any
// InputError, those from `read` included.
void read_result_file(const std::filesystem::path& path,
                      const std::function<void(const nlohmann::json&)>& read);
RecordedRun recorded_run_of(const nlohmann::json& file);

}  // namespace gemmscope
