// The `stream` kernel: its blocks for a problem.

#include "kernels/sm80/stream.hpp"

#include <fmt/format.h>

#include <bit>

#include "kernels/common/launch.hpp"

namespace gemmscope::gpu::streaming {
namespace {

constexpr int kWarpThreads = 32;

int tiles_of(const Problem& problem, const Form& form) {
  return static_cast<int>(ceil_div(problem.n, std::int64_t{form.strips} * kStripRows) *
                          ceil_div(problem.m, std::int64_t{form.groups} * kGroupRows));
}

/// How many share K.
struct Split {
  int warps;
  int blocks;

  bool operator==(const Split&) const = default;
};

/// K is shared until each SM has two blocks of the most warps, or each warp has one step.
Split best_split(const Problem& problem, const Form& form, int most_blocks, int sms) {
  const std::int64_t tiles = tiles_of(problem, form);
  const auto steps = ceil_div<std::int64_t>(problem.k, form.step_columns);
  Split split{4, 1};
  const auto has_steps = [&](int each) {
    return steps >= std::int64_t{2} * each * split.warps * split.blocks;
  };
  if (has_steps(1)) split.warps = 8;
  while (split.blocks < most_blocks && tiles * split.blocks <= sms && has_steps(1))
    split.blocks *= 2;
  if (tiles * split.blocks <= 2 * std::int64_t{sms} && has_steps(2))
    split.warps = most_warps(form.groups);
  return split;
}

Launch prepare(const Problem& problem, Split split, Device& device) {
  const auto entry_of = [&](bool compressed) {
    const Form form = form_for(problem, compressed);
    const int warps = split.warps + (form.has_outliers ? 1 : 0);
    // Blocks that started early would crowd onto the SMs that are free first.
    return EntryPoint{form.function, warps * kWarpThreads, form.shared_bytes(warps),
                      /*starts_early=*/false, split.blocks};
  };
  return
      [=, plain = entry_of(false), compressed = entry_of(problem.precision->lossless),
       blocks = tiles_of(problem, form_for(problem, false)) * split.blocks,
       x = whole_chunks(problem.m, problem.k * static_cast<std::int64_t>(size_of(problem.x.type)),
                        device)](const Operands& operands, Stream stream) {
        const StreamParams params{strips_in(operands), x(operands.x, stream),
                                  output_of(problem, operands), split.warps,
                                  std::countr_zero(static_cast<unsigned>(split.blocks))};
        enqueue(params.w.bases != nullptr ? compressed : plain, blocks, stream, params);
      };
}

std::vector<Config> configs(const Problem& problem, Device& device) {
  const Form form = form_for(problem, false);
  const int most_blocks = compiled_for_hopper({form.function}) ? 8 : 1;
  std::vector<Split> splits{best_split(problem, form, most_blocks, device.info().cores)};
  for (int blocks = 1; blocks <= most_blocks; blocks *= 2) {
    for (int warps = 4; warps <= most_warps(form.groups); warps *= 2) {
      if (problem.precision->lossless) splits.push_back({warps - 1, blocks});
      if (Split{warps, blocks} != splits.front()) splits.push_back({warps, blocks});
    }
  }
  std::vector<Config> all;
  all.reserve(splits.size());
  for (const Split split : splits) {
    all.push_back(
        {.label = fmt::format("{}x{} {} warps{} packed", form.groups * kGroupRows,
                              form.strips * kStripRows, split.warps,
                              split.blocks > 1 ? fmt::format(" split {}", split.blocks) : ""),
         .unit = problem.precision->unit,
         .prepare = [=, &device] { return prepare(problem, split, device); },
         .pack = [=,
                  &device](const Operands& from) { return pack_strips(problem, from, device); }});
  }
  return all;
}

Refusal supports(const Problem& problem, const DeviceInfo& gpu) {
  if (gpu.capability < 80) return "mma.sync's m16n8k16 needs compute capability 8.0";
  if (problem.live) return "its weights must be packed ahead of time";
  return needs_plain(problem);
}

Kernel describe() {
  return {
      .name = "stream",
      .summary = "Tensor Cores from 8.0 on, for few rows: packed weights go straight to registers",
      .rank = 45,
      .precisions = {"fp16", "bf16", "bf16-lossless", "w8a16", "w4a16"},
      .most_rows = 64,
      .supports = supports,
      .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu::streaming
