// Fits the constants of the cost model to this GPU, and prints them as kernels/common/costs.cpp has
// them. If the file of timings exists, it fits to those and needs no GPU.
//
// Usage: gemmscope_fit_costs KERNEL TIMINGS.json [SHAPES]

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <span>

#include "calibration/cost_timings.hpp"
#include "core/errors.hpp"
#include "cuda/open.hpp"

namespace gemmscope::test {
namespace {

using gpu::Costs;

constexpr auto kConstants = std::to_array<std::pair<std::string_view, double Costs::*>>({
    {"start_delay", &Costs::start_delay},
    {"load_delay", &Costs::load_delay},
    {"piece_delay", &Costs::piece_delay},
    {"pair_delay", &Costs::pair_delay},
    {"neighbour_delay", &Costs::neighbour_delay},
    {"cache_reduce_delay", &Costs::cache_reduce_delay},
    {"cluster_reduce_delay", &Costs::cluster_reduce_delay},
    {"crowd_delay", &Costs::crowd_delay},
    {"part_delay", &Costs::part_delay},
    {"sigmoid_delay", &Costs::sigmoid_delay},
    {"expand_delay", &Costs::expand_delay},
    {"transposed_delay", &Costs::transposed_delay},
    {"sm_rate", &Costs::sm_rate},
    {"cache_rate", &Costs::cache_rate},
    {"part_rate", &Costs::part_rate},
    {"cluster_part_rate", &Costs::cluster_part_rate},
    {"expand_rate", &Costs::expand_rate},
    {"plain_store_rate", &Costs::plain_store_rate},
    {"tma_store_rate", &Costs::tma_store_rate},
    {"row_store_rate", &Costs::row_store_rate},
    {"misaligned_cost", &Costs::misaligned_cost},
    {"clustered_cost", &Costs::clustered_cost},
    {"short_run_cost", &Costs::short_run_cost},
    {"cache_drag", &Costs::cache_drag},
    {"merging", &Costs::merging},
    {"usable_cache", &Costs::usable_cache},
    {"inefficiency", &Costs::inefficiency},
    {"idle_gain", &Costs::idle_gain},
    {"ping_pong_cost", &Costs::ping_pong_cost},
    {"pair_cost", &Costs::pair_cost},
    {"sharpness", &Costs::sharpness},
});
static_assert(kConstants.size() * sizeof(double) == sizeof(Costs));

/// The mean logarithm of a choice's time over the fastest. Each configuration is chosen with a
/// weight that falls by e for each `doubt` that the model puts it behind its favourite, so that a
/// small change to a constant always shows. It adds `squares` times the square, so
/// that one bad choice counts for more than many that are nearly right.
double regret(std::span<const ShapeTimings> timings, const Costs& costs, double doubt,
              double squares = 0) {
  double total = 0;
  std::vector<double> clocks;
  for (const auto& [problem, configs] : timings) {
    clocks.clear();
    for (const ConfigTiming& config : configs) clocks.push_back(clocks_for(config.inputs, costs));
    const double least = std::ranges::min(clocks);
    const double fastest = std::ranges::min(configs, {}, &ConfigTiming::microseconds).microseconds;
    double weights = 0;
    double lost = 0;
    for (std::size_t i = 0; i < configs.size(); ++i) {
      const double weight = std::pow(least / clocks[i], 1 / doubt);
      weights += weight;
      const double slower = std::log(configs[i].microseconds / fastest);
      lost += weight * slower * (1 + (squares * slower));
    }
    total += lost / weights;
  }
  return total / static_cast<double>(timings.size());
}

/// The variance, within a shape, of the logarithm of the model's time over the measured one. It
/// keeps the model sensible about configurations that are far from the best.
double misfit(std::span<const ShapeTimings> timings, const Costs& costs) {
  double total = 0;
  for (const auto& [problem, configs] : timings) {
    double sum = 0;
    double squares = 0;
    for (const ConfigTiming& config : configs) {
      const double error = std::log(clocks_for(config.inputs, costs) / config.microseconds);
      sum += error;
      squares += error * error;
    }
    const auto count = static_cast<double>(configs.size());
    total += (squares / count) - std::pow(sum / count, 2);
  }
  return total / static_cast<double>(timings.size());
}

/// Tries each constant a little larger and smaller, in ever finer steps.
Costs fitted(std::span<const ShapeTimings> timings, Costs costs) {
  const auto loss = [&](const Costs& tried) {
    return regret(timings, tried, 0.01, 10) + (misfit(timings, tried) / 2);
  };
  double best = loss(costs);
  for (const double step : {2.0, 1.5, 1.25, 1.5, 1.25, 1.1, 1.25, 1.1, 1.05, 1.1, 1.05, 1.02}) {
    for (const auto& [name, constant] : kConstants) {
      for (const double factor : {step, 1 / step}) {
        for (;;) {
          Costs tried = costs;
          tried.*constant *= factor;
          const double now = loss(tried);
          if (now >= best - 1e-5) break;
          best = now;
          costs = tried;
        }
      }
    }
  }
  return costs;
}

void fit(std::span<char*> words) {
  if (words.size() < 3) throw InputError("usage: gemmscope_fit_costs KERNEL TIMINGS.json [SHAPES]");
  const std::string name = words[1];
  const auto kernel = std::ranges::find(registered_kernels(), name, &Kernel::name);
  if (kernel == registered_kernels().end() ||
      (name != "wgmma" && name != "mma" && name != "simt")) {
    throw InputError("the kernel must be simt, mma or wgmma");
  }
  if (!std::filesystem::exists(words[2])) {
    const auto count = words.size() > 3 ? parse_size(words[3], "the number of shapes") : 300;
    write_timings(time_configs(*kernel, static_cast<int>(count), *open_cuda_device(0)), words[2]);
  }
  const std::vector<ShapeTimings> timings = read_timings(words[2]);
  const std::span held_out = std::span(timings).first(timings.size() / 5);
  const Costs& before = name == "wgmma" ? gpu::kHopperCosts : gpu::kRingCosts;
  const Costs after = fitted(std::span(timings).subspan(held_out.size()), before);
  const auto percent = [&](const Costs& costs) {
    return 100 * std::expm1(regret(held_out, costs, 1e-6));
  };
  fmt::print(
      stderr,
      "On {} shapes that were not fitted to, the model's choice takes {:.1f}% longer than the "
      "fastest. With the constants of this build it is {:.1f}%.\n",
      held_out.size(), percent(after), percent(before));
  fmt::print("const Costs {}{{\n", name == "wgmma" ? "kHopperCosts" : "kRingCosts");
  for (const auto& [field, constant] : kConstants) {
    fmt::print("    .{} = {:.4g},\n", field, after.*constant);
  }
  fmt::print("}};\n");
}

}  // namespace
}  // namespace gemmscope::test

int main(int count, char** words) try {
  gemmscope::test::fit({words, static_cast<std::size_t>(count)});
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 2;
}
