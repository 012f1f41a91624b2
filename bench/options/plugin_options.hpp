#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "bench/command.hpp"

namespace gemmscope {

/// A file that defines gemmscope_gemm_v1.
struct PluginFile {
  enum class Kind : std::uint8_t { cuda_source, cpu_source, library };

  std::filesystem::path path;
  Kind kind = Kind::library;
  std::string name;      ///< Of its kernel.
  bool renamed = false;  ///< The name is more than the file's own in lower case.
};

struct PluginRequest {
  std::vector<PluginFile> files;
  std::optional<double> timeout_seconds;
};

/// Adds --plugin and --plugin-timeout, which store in `request`.
void add_plugin_options(Command& command, PluginRequest& request);

}  // namespace gemmscope
