#pragma once

#include <filesystem>

#include "core/results/saved.hpp"

namespace gemmscope {

/// Reads a file that `to_json` wrote, in this build or another. Throws InputError, which names
/// the file, for any other program's.
SavedRun read_run(const std::filesystem::path& path);

/// The rows in the order in which they ran, and with the status that they had then.
std::vector<Row> rows_as_run(const SavedRun& saved);

}  // namespace gemmscope
