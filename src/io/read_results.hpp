#pragma once

#include <filesystem>

#include "core/recorded.hpp"

namespace gemmscope {

/// Reads Google Benchmark's JSON, be it ours or another program's. Throws InputError with one line
/// that names the file and the fault.
RecordedRun read_results(const std::filesystem::path& path);

}  // namespace gemmscope
