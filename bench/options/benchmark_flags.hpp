#pragma once

// Google Benchmark's own flags. A study calls the library once for each group of rows, so it would
// filter, list and write each group alone. The flags are read here and apply to the whole study.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "measure/options.hpp"

namespace gemmscope {

enum class BenchmarkFormat : std::uint8_t { console, json, csv };

/// The flags about output, which are the caller's to carry out.
struct BenchmarkOutput {
  bool list_tests = false;                            ///< Print Plan::row_names and stop.
  BenchmarkFormat format = BenchmarkFormat::console;  ///< Of stdout.
  std::optional<std::filesystem::path> out;           ///< May have any extension.
  BenchmarkFormat out_format = BenchmarkFormat::json;
  std::map<std::string, std::string> context;  ///< To add to Run::context.
  std::vector<std::string> warnings;           ///< About flags that have no effect here.
};

/// Reads flags of the form --benchmark_NAME[=VALUE]. Those for selection and timing go into
/// `options`. Throws InputError for an unknown flag or a bad value.
BenchmarkOutput read_benchmark_flags(std::span<const std::string> flags, StudyOptions& options);

}  // namespace gemmscope
