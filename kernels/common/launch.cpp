#include "kernels/common/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "core/peaks.hpp"
#include "cuda/runtime.hpp"
#include "kernels/common/pace.hpp"
#include "kernels/common/utilization.hpp"
#include "kernels/common/workspace.hpp"

namespace gemmscope::gpu {
namespace {

/// This many of the best choices are kept. After them, only the best of each compiled tile and of
/// each way to schedule one is, which leaves tuning and tests some of everything.
constexpr std::size_t kFavourites = 10;

/// In bytes a second. Memory moves data on both edges of its clock.
double dram_peak() {
  return 2e3 * cuda::attribute(cudaDevAttrMemoryClockRate) *
         cuda::attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
}

Machine machine_of(const DeviceInfo& gpu, Unit unit, int element_bytes, double peak) {
  constexpr double kReadShare = 0.92;  // What a plain read reaches.
  const double hertz = gpu.max_mhz.value() * 1e6;
  const double plain_fmas = unit == Unit::int8 ? 256 : 128;
  Machine machine{.sms = gpu.cores,
                  .fmas = is_tensor(unit) ? 2048.0 / element_bytes : plain_fmas,
                  .dram_bytes = std::max(kReadShare * peak / hertz, 1.0 * gpu.cores),
                  .cache_bytes = static_cast<double>(gpu.cache_bytes)};
  if (const auto peaks = datasheet_peaks(gpu); peaks && peaks->compute.contains(unit)) {
    machine.fmas = peaks->compute.at(unit).tflops * 1e12 / (2 * hertz * gpu.cores);
  }
  return machine;
}

Extent extent_of(const Problem& problem, const Tiling& tiling, bool w_first) {
  std::int64_t m = problem.m;
  std::int64_t k = problem.k;
  std::int64_t matrices = problem.batch * problem.experts;
  if (ragged_side(problem) == Ragged::k) k = ceil_div(k, matrices);
  double from_dram = 1;
  if (ragged_side(problem) == Ragged::m) {
    // Each tile of X counts as a matrix. Routing is uneven, so the experts' rows are taken to have
    // a geometric distribution: whatever an expert has, it gets one more with the same chance.
    const double more = 1.0 * m / (m + matrices);
    m = w_first ? tiling.b_rows * tiling.cluster.b : tiling.a_rows * tiling.cluster.a;
    from_dram = 1 - std::pow(more, m);
    matrices = std::llround(std::ceil(matrices * more / from_dram));
  }
  const Activation activation = problem.epilogue.activation;
  return {.a_rows = w_first ? problem.n : m,
          .b_rows = w_first ? m : problem.n,
          .k = k,
          .element_bytes = static_cast<int>(size_of(problem.x.type)),
          .output_bytes = static_cast<int>(size_of(problem.y.type)) *
                          (problem.epilogue.add ? 2 : 1) / (problem.epilogue.gated ? 2 : 1),
          .matrices = matrices,
          .sigmoid = activation == Activation::gelu || activation == Activation::silu,
          .ragged = problem.experts > 1,
          .from_dram = from_dram};
}

std::string label_of(const Choice& choice) {
  const auto sides = [&](int a, int b) {
    return choice.w_first ? fmt::format("{}x{}", b, a) : fmt::format("{}x{}", a, b);
  };
  const Tiling& tiling = choice.variant.tiling;
  const Cluster& pair = tiling.cluster;
  std::string label = fmt::format("{}x{}", sides(tiling.a_rows, tiling.b_rows), tiling.depth);
  if (pair.size() > 1) label += ' ' + sides(pair.a, pair.b);
  label += suffix_of(choice.plan.schedule);
  if (tiling.ping_pong || tiling.store == StoreRoute::rows)
    label += tiling.ping_pong ? " ping-pong" : " by rows";
  return choice.variant.prep.pack == nullptr ? label : label + " packed";
}

/// The choices worth keeping, in the order of the cost model.
std::vector<Choice> shortlist(std::vector<Choice> choices) {
  std::ranges::stable_sort(choices, {}, [](const Choice& choice) { return choice.plan.clocks; });
  std::vector<Choice> kept;
  std::set<std::pair<const void*, bool>> tiles;
  std::set<std::tuple<int, int, bool, bool, bool>> ways;
  for (Choice& choice : choices) {
    const Cluster& pair = choice.variant.tiling.cluster;
    const Schedule& schedule = choice.plan.schedule;
    const bool new_tile = tiles.emplace(choice.variant.entry.function, choice.w_first).second;
    const bool new_way =
        ways.emplace(pair.a, pair.b, choice.w_first, schedule.span > 0, schedule.clustered > 1)
            .second;
    if (kept.size() >= kFavourites && !new_tile && !new_way) continue;
    choice.label = label_of(choice);
    if (std::ranges::find(kept, choice.label, &Choice::label) == kept.end()) kept.push_back(choice);
  }
  return kept;
}

}  // namespace

Variant shrunk_to(std::size_t shared_bytes, Variant variant) {
  while (variant.stage_bytes > 0 && variant.tiling.stages > 2 &&
         variant.entry.shared_bytes > shared_bytes) {
    --variant.tiling.stages;
    variant.entry.shared_bytes -= variant.stage_bytes;
  }
  return variant;
}

std::vector<Choice> choices_for(const Problem& problem, const DeviceInfo& gpu,
                                std::span<const Variant> variants) {
  const double peak = dram_peak();
  std::vector<Choice> choices;
  for (const Variant& compiled : variants) {
    const Variant variant = shrunk_to(gpu.shared_bytes_per_block, compiled);
    const bool w_first =
        variant.first == First::w || (variant.first == First::taller && problem.n > problem.m);
    const Tiling& tiling = variant.tiling;
    const Extent extent = extent_of(problem, tiling, w_first);
    const Machine machine = machine_of(gpu, variant.unit, extent.element_bytes, peak);
    const ClusterOccupancy occupancy =
        occupancy_of(variant.entry, tiling.cluster.size(), tiling.joins_clusters, gpu);
    for (const CostedSchedule& plan :
         schedules_for(extent, tiling, occupancy, machine, *variant.costs)) {
      choices.push_back({variant,
                         plan,
                         {extent, tiling, plan.schedule, machine, occupancy[1] <= machine.sms},
                         w_first,
                         pace_of(extent, tiling, plan.schedule, peak, machine.cache_bytes)});
    }
  }
  if (choices.empty()) throw Unsupported("no tile of this kernel fits this GPU");
  return shortlist(std::move(choices));
}

Prepared::Prepared(const Problem& problem, const Choice& choice, Device& device)
    : problem_(problem),
      choice_(choice),
      scheduler_(choice.plan.schedule),
      preparer_(choice.variant.prep.prepare(problem, device)) {
  const Schedule& schedule = choice.plan.schedule;
  if (schedule.slots() == 0) return;
  const Tiling& tiling = choice.variant.tiling;
  // Each thread keeps the same number of sums, so a slot may hold a few more than its tile has.
  const int slot =
      (tiling.a_rows * tiling.b_rows + choice.variant.entry.threads) * tiling.cluster.size();
  sums_ = workspace(Scratch::sums, sizeof(float) * slot * schedule.slots(), problem, device);
  counters_ =
      workspace(Scratch::counters, sizeof(unsigned) * kMostConsumers * schedule.shared_tiles(),
                problem, device);
}

GemmParams Prepared::params(const Operands& operands, Stream stream) const {
  const auto [x, w, scales, row_scales, strips] = preparer_(operands, stream);
  EpilogueParams output = output_of(problem_, operands);
  output.scales = scales;
  output.row_scales = row_scales;
  return {.schedule = scheduler_,
          .w_first = choice_.w_first,
          .stages = choice_.variant.tiling.stages,
          .k = static_cast<int>(problem_.k),
          .experts = experts_of(problem_, operands),
          .a = choice_.w_first ? w : x,
          .b = choice_.w_first ? x : w,
          .output = output,
          .partials = {sums_.get(), reinterpret_cast<unsigned*>(counters_.get())},
          .strips = strips};
}

Launch plain_launch(const Prepared& prepared, Device& /*device*/) {
  return [prepared](const Operands& operands, Stream stream) {
    prepared.run(stream, prepared.params(operands, stream));
  };
}

std::vector<Config> configs_for(const Problem& problem, Device& device,
                                std::span<const Variant> variants,
                                Launch (*launch_of)(const Prepared&, Device&)) {
  std::vector<Config> configs;
  for (const Choice& choice : choices_for(problem, device.info(), variants)) {
    const auto prepare = [=, &device] {
      return launch_of(Prepared(problem, choice, device), device);
    };
    Config& config = configs.emplace_back(Config{choice.label, choice.variant.unit, prepare});
    config.cost_inputs = choice.inputs;
    config.utilization = utilization_of(choice.inputs);
    if (const auto pack = choice.variant.prep.pack; pack != nullptr && !problem.live) {
      config.pack = [=, &device](const Operands& from) { return pack(problem, from, device); };
    }
  }
  return configs;
}

}  // namespace gemmscope::gpu
