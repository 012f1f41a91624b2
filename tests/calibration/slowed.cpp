// gemmscope with real regressions in it: after each call of a chosen row, the device spins for a
// share of that call's time. GEMMSCOPE_SLOW holds pairs of a gemm row's name and a percentage.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <utility>

#include "bench/program.hpp"
#include "calibration/spin.hpp"
#include "core/kernel.hpp"
#include "core/numeric/statistics.hpp"
#include "os/os.hpp"

namespace gemmscope::test {
namespace {

/// A processor's call has ended when it returns, so each can be timed.
Launch slowed_on_cpu(const Launch& launch, double share, Device& device) {
  return [launch, share, &device](const Operands& operands, Stream stream) {
    const double start = device.now();
    launch(operands, stream);
    const double end = start + ((1 + share) * (device.now() - start));
    while (device.now() < end) {
    }
  };
}

Launch with_spin(const Launch& launch, double seconds, Device& device) {
  const auto cycles = std::llround(seconds * device.info().max_mhz.value() * 1e6);
  return [launch, cycles](const Operands& operands, Stream stream) {
    launch(operands, stream);
    spin_gpu(cycles, stream);
  };
}

Burst burst_of(const Launch& launch, std::span<const Operands> sets, int calls, Device& device) {
  const auto call = [launch, sets](int index, Stream stream) {
    launch(sets[static_cast<std::size_t>(index) % sets.size()], stream);
  };
  return device.record(call, calls, {.cold = true, .spaced = true});
}

/// A spin takes longer than it is told, by the cost of its launch, so it is measured and trimmed.
Launch slowed_on_gpu(const Launch& launch, std::span<const Operands> sets, double share,
                     Device& device) {
  const Burst once = burst_of(launch, sets, 1, device);
  once();
  const int calls = static_cast<int>(std::clamp(2e-3 / once(), 1.0, 64.0));
  const Burst plain = burst_of(launch, sets, calls, device);
  double spin = 0;
  for (int round = 0; round < 2; ++round) {
    const Burst slow = burst_of(with_spin(launch, spin, device), sets, calls, device);
    std::array<double, 7> lacking{};
    for (double& seconds : lacking) {
      const double wanted = (1 + share) * plain();
      device.rest(wanted);
      seconds = (wanted - slow()) / calls;
      device.rest(wanted);
    }
    spin = std::max(0.0, spin + median(lacking));
  }
  return with_spin(launch, spin, device);
}

void slow_down(Kernel& kernel, const std::string& row, double share) {
  kernel.configs = [configs = kernel.configs, name = kernel.name, row, share](
                       const Problem& problem, Device& device) {
    std::vector<Config> all = configs(problem, device);
    if (row != fmt::format("gemm/{}x{}x{}/{}/{}", problem.m, problem.n, problem.k,
                           problem.precision->name, name)) {
      return all;
    }
    for (Config& config : all) {
      // A launch is prepared after its weights have been packed, so this sees every operand set.
      const auto sets = std::make_shared<std::vector<Operands>>();
      config.pack = [pack = config.pack, sets](const Operands& operands) {
        const PackedWeights packed = pack ? pack(operands) : PackedWeights{};
        sets->emplace_back(operands).packed = packed.data.get();
        return packed;
      };
      config.prepare = [prepare = config.prepare, sets, share, &device] {
        return device.info().backend == Backend::cuda
                   ? slowed_on_gpu(prepare(), std::exchange(*sets, {}), share, device)
                   : slowed_on_cpu(prepare(), share, device);
      };
    }
    return all;
  };
}

void plant_slowdowns() {
  std::istringstream pairs(os::get_env("GEMMSCOPE_SLOW").value_or(""));
  std::string row;
  for (double percent = 0; pairs >> row >> percent;) {
    // The registry is read-only to the program, and must stay so there.
    for (Kernel& kernel : const_cast<std::vector<Kernel>&>(registered_kernels())) {
      if (kernel.configs && row.ends_with('/' + kernel.name)) slow_down(kernel, row, percent / 100);
    }
  }
}

}  // namespace
}  // namespace gemmscope::test

int main(int argc, char** argv) {
  gemmscope::test::plant_slowdowns();
  return static_cast<int>(gemmscope::run_program(std::vector<std::string>(argv + 1, argv + argc)));
}
