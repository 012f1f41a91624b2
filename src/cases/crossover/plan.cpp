// Chooses the precisions and kernels that meet along a sweep.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cases/crossover/search.hpp"
#include "cases/gemm/footprint.hpp"
#include "core/errors.hpp"
#include "verify/reference.hpp"

namespace gemmscope {
namespace {

std::vector<std::string> precisions_to_meet(const StudyOptions& options, const DeviceInfo& device,
                                            std::span<const Kernel> kernels) {
  std::vector<std::string> names{"fp32"};
  const auto on_device = [&](const std::string& name) {
    return std::ranges::count(device.units, precision_named(name).unit) > 0;
  };
  for (const std::string& name : options.named_precisions()) {
    if (!on_device(name)) {
      throw InputError(fmt::format("nothing is selected: {} ({}) has no unit for {}", device.name,
                                   device.instruction_set, name));
    }
    if (name != "fp32") names.push_back(name);
  }
  if (std::ranges::count(options.precisions, kAllPrecisions) > 0) {
    for (const Precision& precision : precisions()) {
      const std::string name(precision.name);
      const auto runs = [&](const Kernel& kernel) {
        return kernel.backend == device.backend &&
               !refusal_of(kernel, std::array{problem_of({{128, 128, 128}}, precision)}, device);
      };
      if (is_tensor(precision.unit) && on_device(name) && std::ranges::any_of(kernels, runs) &&
          std::ranges::count(names, name) == 0) {
        names.push_back(name);
      }
    }
  }
  if (!options.precisions.empty()) return names;
  for (const char* name : {"bf16", "fp16"}) {
    if (names.size() == 1 && on_device(name)) names.emplace_back(name);
  }
  return names;
}

/// Whether the kernel runs the trial on the unit in question. A 16-bit kernel on CUDA cores is on
/// neither side.
bool takes_part(const Kernel& kernel, const TrialPlan& trial, Device& device) {
  if (refusal_of(kernel, trial.layers, device.info())) return false;
  const Problem& problem = trial.layers.front();
  try {
    return std::ranges::count(kernel.configs(problem, device), problem.precision->unit,
                              &Config::unit) > 0;
  } catch (const Unsupported&) {
    return false;
  }
}

/// Returns whether one of the kernels that are left was `named`.
bool narrow(TrialPlan& trial, std::span<const std::string> named, Device& device) {
  std::erase_if(trial.kernels,
                [&](const Kernel* kernel) { return !takes_part(*kernel, trial, device); });
  const auto is_named = [&](const Kernel* kernel) {
    return std::ranges::count(named, kernel->name) > 0;
  };
  const bool any_named = std::ranges::any_of(trial.kernels, is_named);
  std::erase_if(trial.kernels, [&](const Kernel* kernel) {
    return any_named ? !is_named(kernel) : kernel->role == Role::lesson;
  });
  if (trial.kernels.empty()) {
    const Problem& problem = trial.layers.front();
    throw InputError(
        fmt::format("nothing is selected: no kernel on {} runs {} in {}", device.info().name,
                    to_string(Shape{problem.m, problem.n, problem.k}), problem.precision->name));
  }
  return any_named;
}

}  // namespace

std::int64_t default_last_size(const Sweep& sweep, const DeviceInfo& device) {
  // Layer 1 at a batch of 1024, or of 32 for each thread: well past the ridge of such a device.
  constexpr double kMostFlops = 5e11;
  constexpr double kFlopsPerThread = 1.5e10;
  const double most_flops = device.backend == Backend::cuda
                                ? kMostFlops
                                : std::min(kMostFlops, kFlopsPerThread * device.cores);
  const auto flops = [&](std::int64_t size) {
    const Shape shape = sweep.shape_at(size);
    return Problem{.m = shape.m, .n = shape.n, .k = shape.k}.flops();
  };
  std::int64_t last = 4096;
  while (last > 16 && flops(last) > most_flops) last /= 2;
  return last;
}

SweepPlan plan_sweep(const Sweep& sweep, const StudyOptions& options, Device& device,
                     std::span<const Kernel> kernels) {
  StudyOptions wide = options;
  wide.precisions = precisions_to_meet(options, device.info(), kernels);
  wide.fp32_output = options.fp32_output || sweep.fp32_output;
  for (const Kernel& kernel : kernels) {
    if (kernel.backend == device.info().backend) wide.kernels.push_back(kernel.name);
  }
  Planner planner(wide, device.info(), kernels);
  planner.add_gemm(sweep.case_name, {sweep.shape_at(sweep.range.last)});
  std::vector<GroupPlan> groups = std::move(planner).finish();
  check_memory(groups, device);

  GroupPlan& group = groups.front();
  std::ranges::stable_partition(group.trials, [](const TrialPlan& trial) {
    return trial.layers.front().precision->name == "fp32";
  });
  bool named_runs = options.kernels.empty();
  for (TrialPlan& trial : group.trials) named_runs |= narrow(trial, options.kernels, device);
  if (!named_runs) {
    throw InputError(fmt::format("nothing is selected: {} cannot run {} in {}",
                                 fmt::join(options.kernels, " and "), group.size,
                                 fmt::join(wide.precisions, " or ")));
  }
  return {sweep, wide, reference_kernels(kernels, device.info().backend), std::move(group)};
}

}  // namespace gemmscope
