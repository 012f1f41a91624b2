#pragma once

// A plug-in's one function, as a Kernel.

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "bench/options/plugin_options.hpp"
#include "core/kernel.hpp"
#include "core/results/run.hpp"
#include "measure/options.hpp"

namespace gemmscope {

using PluginFunction = int (*)(const void* x, const void* w, void* y, std::int64_t m,
                               std::int64_t n, std::int64_t k, const char* precision, void* stream);

/// Runs the library's initializers. Throws InputError.
PluginFunction load_plugin(const PluginFile& file, const std::filesystem::path& library,
                           Backend backend);

/// `function` may be null if the watchdog has a ruling on every row.
Kernel plugin_kernel(const PluginFile& file, PluginFunction function, Backend backend,
                     const StudyOptions& options, PluginWatchdog& watchdog);

/// For a table: one row stands for all the precisions that a plug-in declined in the same way.
std::vector<Row> fold_declined(std::span<const Row> group);

}  // namespace gemmscope
