#include "bench/plugins/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/results/plugin_row.hpp"
#include "os/isolation.hpp"
#include "os/os.hpp"

namespace gemmscope {
namespace {

constexpr const char* kSymbol = "gemmscope_gemm_v1";
constexpr std::string_view kDeclines = "it declines, returning ";

/// The plain sums of int8 need no scales.
bool needs_scales(const Precision& precision) {
  return precision.scales_w() && precision.output != Type::i32;
}

Refusal supports(const Problem& problem, const DeviceInfo& /*device*/) {
  if (Refusal refusal = needs_plain(problem)) return refusal;
  const Precision& precision = *problem.precision;
  if (needs_scales(precision) || problem.w.scales == kPerGroup) {
    return "it needs scales, which a plug-in is not given";
  }
  if (problem.y.type != precision.output) {
    return fmt::format("a plug-in writes {} here, and cannot be told to write {}",
                       name_of(precision.output), name_of(problem.y.type));
  }
  if (problem.epilogue != kNoEpilogue) return "a plug-in is given no bias";
  return std::nullopt;
}

Config config_of(PluginFunction function, const Problem& problem) {
  const Launch launch = [function, problem, precision = std::string(problem.precision->name)](
                            const Operands& operands, Stream stream) {
    const int status = function(operands.x, operands.w, operands.y, problem.m, problem.n, problem.k,
                                precision.c_str(), stream);
    if (status != 0) throw Unsupported(fmt::format("{}{}", kDeclines, status));
  };
  return {.label = std::string(kPluginLabel), .unit = problem.precision->unit, .prepare = [launch] {
            return Launch(launch);
          }};
}

}  // namespace

PluginFunction load_plugin(const PluginFile& file, const std::filesystem::path& library,
                           Backend backend) {
  // So that it can call the driver, as for a tensor map, without being linked to it.
  if (backend == Backend::cuda) os::share_library("libcuda.so.1");
  void* symbol = nullptr;
  try {
    symbol = os::find_symbol(os::load_library_file(library), kSymbol);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot load plug-in '{}': {}", file.path.string(), error.what()));
  }
  if (symbol == nullptr) {
    throw InputError(fmt::format("plug-in '{}' has no function {}: is it declared extern \"C\"?",
                                 file.path.string(), kSymbol));
  }
  return reinterpret_cast<PluginFunction>(symbol);
}

Kernel plugin_kernel(const PluginFile& file, PluginFunction function, Backend backend,
                     const StudyOptions& options, PluginWatchdog& watchdog) {
  Kernel kernel{.name = file.name,
                .summary = "The plug-in " + file.path.string(),
                .backend = backend,
                .role = Role::plugin,
                .supports = supports,
                .configs =
                    [function](const Problem& problem, Device& /*device*/) {
                      return std::vector{config_of(function, problem)};
                    },
                .watchdog = &watchdog};
  for (const Precision& precision : precisions()) {
    // A precision that was asked for by name gets a row that says why it cannot run.
    if (needs_scales(precision) && options.precisions.empty()) continue;
    kernel.precisions.emplace_back(precision.name);
  }
  return kernel;
}

std::vector<Row> fold_declined(std::span<const Row> group) {
  std::vector<Row> rows;
  for (const Row& row : group) {
    const auto alike = [&](const Row& other) {
      return other.kernel == row.kernel && other.reason == row.reason;
    };
    if (!is_plugin(row) || !row.reason.starts_with(kDeclines)) {
      rows.push_back(row);
    } else if (&*std::ranges::find_if(group, alike) == &row) {
      std::string& reason = rows.emplace_back(row).reason;
      const char* joint = "; so too in ";
      for (const Row& other : group) {
        if (&other != &row && alike(other)) reason += std::exchange(joint, ", ") + other.precision;
      }
    }
  }
  return rows;
}

}  // namespace gemmscope
