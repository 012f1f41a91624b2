#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/device.hpp"
#include "core/problem.hpp"

namespace gemmscope {

/// One way to run a problem: a tile shape of ours, or one of a library's heuristics.
template <typename Data>
struct BasicConfig {
  /// Enqueues one call, on one of the operand sets that `prepare` saw. It owns its workspace, so
  /// two calls of one launch must not overlap. May throw Unsupported.
  using Launch = std::function<void(const Data& operands, Stream stream)>;

  std::string label;  ///< Names the configuration in results, and is unique within its kernel.
  Unit unit = Unit::fp32;
  /// Does all that is not timed: descriptors, workspace, weight packing. May throw Unsupported.
  std::function<Launch(std::span<const Data> sets)> prepare;
};

using Config = BasicConfig<Operands>;
using Launch = Config::Launch;
using MlpConfig = BasicConfig<MlpOperands>;
using MlpLaunch = MlpConfig::Launch;

/// Why a kernel cannot run a problem; empty if it can.
using Refusal = std::optional<std::string>;

enum class Role : std::uint8_t {
  lesson,  ///< A slow step of the ladder. A study leaves it out of large problems unless asked.
  tuned,   ///< Ours. Its configurations come in the order of its cost model, and the first runs.
  vendor,  ///< A rival. Every configuration is timed, and the fastest right one runs.
  plugin,  ///< The user's. It has one configuration, and counts as neither ours nor a rival.
};

class Warden;

/// A GEMM implementation. It has `supports` and `configs`, or, if it runs a whole MLP in one piece,
/// their `mlp` counterparts. Any other kernel runs an MLP as two calls.
struct Kernel {
  std::string name;
  std::string summary;  ///< One line for `gemmscope list`.
  Backend backend = Backend::cuda;
  Role role = Role::tuned;
  int rank = 0;                         ///< Its place in listings, up the ladder.
  std::vector<std::string> precisions;  ///< Those that it has on some device.
  bool takes_any_layout = false;        ///< And batches. Else it sees only plain problems.
  bool takes_pitch = false;             ///< In fp16, bf16 and tf32. See Problem::pitch.

  /// Asked only about problems in one of `precisions`, on a device of its back end.
  std::function<Refusal(const Problem&, const DeviceInfo&)> supports;
  /// At least one configuration for a supported problem. May throw Unsupported.
  std::function<std::vector<Config>(const Problem&, Device&)> configs;

  std::function<Refusal(const MlpProblem&, const DeviceInfo&)> supports_mlp;
  std::function<std::vector<MlpConfig>(const MlpProblem&, Device&)> mlp_configs;

  Warden* warden = nullptr;  ///< Every plug-in has one, and no other kernel.
};

/// A build without CUDA does not register these, but its user and its reports know their names.
inline constexpr std::array<std::string_view, 8> kGpuKernelNames{
    "naive", "tiled", "simt", "mma", "wgmma", "fused", "cublas", "cublaslt"};

/// Every kernel in this build, by rank.
const std::vector<Kernel>& registered_kernels();

/// The highest on the ladder of our tuned kernels that runs a plain problem. Null if none does.
const Kernel* best_own_kernel(const Problem& problem, const DeviceInfo& device);

/// A kernel's file defines one of these at namespace scope, and that is all it takes to add it.
struct Registration {
  explicit Registration(Kernel (*describe)()) noexcept;
};

}  // namespace gemmscope
