// The `stream` and `gemv` kernels: their blocks for a problem.

#include "kernels/sm80/stream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "kernels/common/enqueue.hpp"
#include "kernels/common/gate.hpp"
#include "kernels/common/refusals.hpp"
#include "kernels/common/utilization.hpp"

namespace gemmscope::gpu::streaming {
namespace {

constexpr int kMostBlocks = 8;  // In a cluster.

/// With experts, the most that any routing needs: each of them may leave a tile part-filled.
int tiles_of(const Problem& problem, const Form& form) {
  const std::int64_t used = std::min(problem.experts, problem.m);
  const std::int64_t x_tiles =
      used + ((problem.m - used) / (std::int64_t{form.groups} * kGroupRows));
  const std::int64_t tiles = x_tiles * ceil_div(problem.n, std::int64_t{form.strips} * kStripRows);
  if (tiles > INT_MAX / kMostBlocks) throw Unsupported("it has too many tiles");
  return static_cast<int>(tiles);
}

/// How many share K.
struct Split {
  int warps;
  int blocks;

  bool operator==(const Split&) const = default;
};

EntryPoint entry_of(const Form& form, Split split) {
  const int warps = split.warps + (form.has_outliers ? 1 : 0);
  // Blocks that started early would crowd onto the SMs that are free first.
  return {form.function, warps * kWarp, form.shared_bytes(warps), /*starts_early=*/false,
          split.blocks};
}

std::vector<Split> splits_of(const Form& form) {
  const int most_blocks = compiled_for_hopper({form.function}) ? kMostBlocks : 1;
  std::vector<Split> splits;
  for (int blocks = 1; blocks <= most_blocks; blocks *= 2) {
    for (int warps = 4; warps <= most_warps(form.strips); warps *= 2) {
      // With the warp for outliers, that fills an SM's four schedulers evenly.
      if (form.has_outliers) splits.push_back({warps - 1, blocks});
      splits.push_back({warps, blocks});
    }
  }
  return splits;
}

/// K is best shared among as many warps as are on the GPU all at once and have a step in every
/// round, up to 20 an SM, and evenly among the SMs. Where even whole strips do not fit at once,
/// small blocks end the closest together.
double merit_of(Split split, const Problem& problem, const Form& form, const DeviceInfo& gpu) {
  constexpr double kEnoughWarps = 20;
  constexpr double kClusterCost = 0.4;
  constexpr double kDoublingCost = 0.1;
  constexpr int kLongStrip = 64;  // In steps.
  const int tiles = tiles_of(problem, form);
  const auto steps = ceil_div<std::int64_t>(problem.k, form.step_columns);
  if (tiles * split.blocks > resident_blocks(entry_of(form, split), gpu)) {
    const Split fallback{problem.precision->needs_packing() || steps < kLongStrip ? 4 : 8, 1};
    return split == fallback ? 0 : -1;
  }
  const auto rounds = ceil_div<std::int64_t>(steps, std::int64_t{split.warps} * split.blocks);
  const double busy = 1.0 * tiles * steps / rounds / gpu.cores;
  const double per_sm = 1.0 * tiles * split.blocks / gpu.cores;
  const double cost =
      split.blocks > 1 ? kClusterCost + (kDoublingCost * std::log2(split.blocks)) : 0;
  return std::min(busy, kEnoughWarps) * std::pow(per_sm / std::ceil(per_sm), 0.25) / (1 + cost);
}

Launch prepare(const Problem& problem, Reads reads, Split split, Device& device) {
  const Form form = form_for(problem, reads);
  // Weights that would not shrink are in plain strips.
  const Form plain = form_for(problem, reads == Reads::lossless ? Reads::strips : reads);
  const Strips in_place{
      .count = static_cast<int>(ceil_div<std::int64_t>(problem.n, kStripRows)),
      .steps = static_cast<int>(ceil_div<std::int64_t>(problem.k, form.step_columns))};
  const OperandPrep& prep = reads == Reads::rows ? kPlainOperands : kStripOperands;
  return [=, preparer = prep.prepare(problem, device)](const Operands& operands, Stream stream) {
    const KernelOperands ready = preparer(operands, stream);
    StreamParams params{.warps = split.warps,
                        .split_bits = std::countr_zero(static_cast<unsigned>(split.blocks)),
                        .strips = reads == Reads::rows ? in_place : ready.strips,
                        .experts = experts_of(problem, operands),
                        .x = ready.x,
                        .w = ready.w,
                        .output = output_of(problem, operands)};
    params.output.scales = ready.scales;
    const Form& used = ready.strips.bases != nullptr ? form : plain;
    enqueue(entry_of(used, split), tiles_of(problem, used) * split.blocks, stream, params);
  };
}

std::string label_of(const Form& form, Split split) {
  return fmt::format("{}x{} {} warps{}", form.groups * kGroupRows, form.strips * kStripRows,
                     split.warps, split.blocks > 1 ? fmt::format(" cluster {}", split.blocks) : "");
}

std::vector<Config> configs(Reads reads, const Problem& problem, Device& device) {
  const Form form = form_for(problem, reads);
  std::multimap<double, Split, std::greater<>> ranked;
  for (const Split split : splits_of(form))
    ranked.emplace(merit_of(split, problem, form, device.info()), split);
  std::vector<Config> all;
  all.reserve(ranked.size());
  for (const auto& [merit, split] : ranked) {
    all.push_back({.label = label_of(form, split),
                   .unit = problem.precision->unit,
                   .prepare = [=, chosen = split, &device] {
                     return prepare(problem, reads, chosen, device);
                   }});
    all.back().utilization =
        utilization_of(problem, std::int64_t{form.groups} * kGroupRows,
                       std::int64_t{form.strips} * kStripRows, split.blocks, device.info().cores);
  }
  return all;
}

std::vector<Config> packed_configs(const Problem& problem, Device& device) {
  std::vector<Config> all =
      configs(problem.precision->lossless ? Reads::lossless : Reads::strips, problem, device);
  for (Config& config : all) {
    config.label += " packed";
    config.pack = [problem, &device](const Operands& from) {
      return pack_strips(problem, from, device);
    };
  }
  return all;
}

Refusal refusal_of_both(const Problem& problem, const DeviceInfo& gpu) {
  if (gpu.capability < 80) return "mma.sync's m16n8k16 needs compute capability 8.0";
  if (gpu.capability < 89 && problem.precision->unit == Unit::tensor_fp8) {
    return "mma.sync in FP8 needs compute capability 8.9";
  }
  return problem.batch == 1 ? refusal_of_ours(problem) : "it takes no batch of products";
}

Kernel describe_stream() {
  const auto supports = [](const Problem& problem, const DeviceInfo& gpu) -> Refusal {
    if (problem.live) return "its weights must be packed ahead of time";
    const Refusal refusal = refusal_of_both(problem, gpu);
    return refusal ? refusal : refusal_to_pack(problem);
  };
  return {
      .name = "stream",
      .summary = "Tensor Cores from 8.0 on, for few rows: packed weights go straight to registers",
      .rank = 45,
      .precisions = {"fp16", "bf16", "bf16-lossless", "fp8", "fp8-block", "int8", "w8a16", "w4a16",
                     "mxfp4"},
      .most_rows = 64,
      .supports = supports,
      .configs = std::bind_front(with_separate_gate, packed_configs)};
}

Kernel describe_gemv() {
  const auto supports = [](const Problem& problem, const DeviceInfo& gpu) -> Refusal {
    if (problem.prepacked) return "it reads no packed W";
    return problem.w.transposed ? "it reads W only along K" : refusal_of_both(problem, gpu);
  };
  return {.name = "gemv",
          .summary = "Tensor Cores from 8.0 on, for very few rows: `stream` on weights as they lie",
          .rank = 44,
          .precisions = {"fp16", "bf16", "fp8", "fp8-block", "int8"},
          .most_rows = kMostGemvRows,
          .supports = supports,
          .configs = std::bind_front(with_separate_gate, std::bind_front(configs, Reads::rows))};
}

const Registration kStreamRegistration(describe_stream);
const Registration kGemvRegistration(describe_gemv);

}  // namespace
}  // namespace gemmscope::gpu::streaming
