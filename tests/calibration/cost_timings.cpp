#include "calibration/cost_timings.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "calibration/config_timer.hpp"
#include "core/numeric/hash.hpp"
#include "core/routing.hpp"

namespace gemmscope::gpu {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cluster, a, b)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, sms, fmas, dram_bytes, cache_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, a_rows, b_rows, k, element_bytes, output_bytes, matrices,
                                   sigmoid, ragged, from_dram)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tiling, a_rows, b_rows, depth, stages, efficiency, cluster,
                                   a_width, ping_pong, store, store_groups, transposes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schedule, tiles_a, tiles_b, matrices, steps, group, workers,
                                   whole_tiles, span, pitch, clustered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CostInputs, extent, tiling, schedule, machine, owns_sm)

}  // namespace gemmscope::gpu

namespace gemmscope::test {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConfigTiming, label, microseconds, inputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShapeTimings, problem, configs)

namespace {

constexpr double kMostBytes = 4e8;
constexpr double kMostFlops = 1e12;

Problem drawn_problem(std::uint64_t seed) {
  std::uint64_t draws = 0;
  const auto below = [&](std::uint64_t count) { return split_mix(seed, draws++) % count; };
  // As likely in one octave as in the next.
  const auto side = [&](double least, double most, std::int64_t multiple) {
    const double value = least * std::pow(most / least, static_cast<double>(below(1000)) / 1000);
    return gpu::ceil_div(static_cast<std::int64_t>(value), multiple) * multiple;
  };
  for (;;) {
    Gemm gemm{{side(16, below(2) == 0 ? 8192 : 1024, below(2) == 0 ? 32 : 1), side(512, 32768, 128),
               side(512, 16384, 128)}};
    const char* precision = "bf16";
    switch (below(16)) {
      case 0:
        gemm = {{side(64, 1024, 8), side(64, 1024, 64), side(64, 1024, 64)}, side(8, 512, 1)};
        break;
      case 1:
        gemm.epilogue = {.activation = Activation::silu, .gated = below(2) == 0};
        break;
      case 2:
        gemm.layout = below(2) == 0 ? Layout::nn : Layout::tn;
        gemm.shape.m = side(512, 8192, 128);
        break;
      case 3:
        precision = below(3) == 0 ? "w4a16" : "bf16-lossless";
        gemm.shape.m = side(8, 256, 8);
        break;
      case 4:
        precision = below(2) == 0 ? "fp8" : "fp8-block";
        break;
      case 5:
      case 6:
        precision = std::array{"bf16", "bf16", "fp8-block", "mxfp4"}.at(below(4));
        gemm.shape.m = side(32, 32768, 8);
        gemm.shape.n = side(512, 4096, 128);
        gemm.shape.k = side(512, 4096, 128);
        gemm.experts = side(8, 128, 8);
        break;
      case 7:
      case 8:
        gemm.shape.n = side(8, 512, 2);
        break;
      case 9:  // Long calls, in which small differences between main loops add up.
        precision = std::array{"bf16", "fp8", "fp8-block"}.at(below(3));
        gemm.shape = {side(1024, 8192, 128), side(4096, 32768, 128), side(4096, 32768, 128)};
        break;
      default:
        break;
    }
    Problem problem = problem_of(gemm, precision_named(precision));
    problem.routing = route(gemm, {}, seed);
    const double bytes = problem.least_bytes() + static_cast<double>(gemm.w_storage().span());
    if (problem.flops() <= kMostFlops && bytes <= kMostBytes) return problem;
  }
}

}  // namespace

std::vector<ShapeTimings> time_configs(const Kernel& kernel, int count, Device& device) {
  ConfigTimer timer(device);
  std::vector<ShapeTimings> all;
  for (std::uint64_t seed = 0; std::ssize(all) < count; ++seed) {
    const Problem problem = drawn_problem(seed);
    if (refusal_of(kernel, {&problem, 1}, device.info())) continue;
    timer.choose(problem);
    ShapeTimings& shape = all.emplace_back(ShapeTimings{problem.key()});
    for (const Config& config : kernel.configs(problem, device)) {
      const auto* told = std::any_cast<gpu::CostInputs>(&config.cost_inputs);
      if (told == nullptr) continue;
      shape.configs.push_back({config.label, timer.microseconds_of(config), *told});
    }
  }
  return all;
}

void write_timings(const std::vector<ShapeTimings>& timings, const std::filesystem::path& path) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << nlohmann::json(timings);
  file.close();
}

std::vector<ShapeTimings> read_timings(const std::filesystem::path& path) {
  return nlohmann::json::parse(std::ifstream(path));
}

}  // namespace gemmscope::test
