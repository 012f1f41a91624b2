#pragma once

#include <filesystem>

#include "core/saved.hpp"

namespace gemmscope {

/// Reads a file that `to_json` wrote, in this build or another. A sample keeps only its device
/// time. Throws InputError, which names the file, for any other program's.
SavedRun read_run(const std::filesystem::path& path);

}  // namespace gemmscope
