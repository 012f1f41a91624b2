#pragma once

// Row files. docs/results.md describes both formats, which every later release must keep.

#include <filesystem>
#include <string>

#include "core/results/run.hpp"

namespace gemmscope {

/// Google Benchmark's JSON.
std::string to_json(const Run& run);

/// A heading, then one line for each row.
std::string to_csv(const Run& run);

/// Throws InputError unless `path` ends in .json or .csv.
void check_result_name(const std::filesystem::path& path);

/// Replaces `path` in one step, in the format of its extension. Throws InputError if it cannot.
void write_results(const std::filesystem::path& path, const Run& run);

}  // namespace gemmscope
