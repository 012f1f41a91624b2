#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>

namespace gemmscope {

/// A parsed value takes about 100 bytes however short its text, so size alone bounds no memory.
struct JsonLimits {
  std::size_t bytes = std::size_t{128} << 20U;
  std::size_t values = 6'000'000;
  std::size_t depth = 32;
};

/// Reads a file or a pipe. NaN and Infinity, which Google Benchmark writes though JSON has neither,
/// become null. Throws InputError with the cause alone, for the caller to name the file.
nlohmann::json read_json_file(const std::filesystem::path& path, const JsonLimits& limits = {});

}  // namespace gemmscope
