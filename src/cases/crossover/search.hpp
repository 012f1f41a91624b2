#pragma once

// The search for crossovers, in the two steps of any study: plan it, and then run it.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/cases/crossover_sweep.hpp"
#include "cases/gemm/study.hpp"

namespace gemmscope {

/// The largest size that a sweep goes to unless asked: the last power of two, up to 4096, at which
/// one call is still quick on such a device.
std::int64_t default_last_size(const Sweep& sweep, const DeviceInfo& device);

struct SweepPlan {
  Sweep sweep;
  /// One group, at the largest size. Its first trial is fp32, and the rest are on Tensor Cores.
  Plan plan;
};

/// With no precision in `options`, fp32 meets bf16, or else fp16, or else nothing. Named kernels
/// narrow each precision that one of them can run, and leave the others whole. Throws InputError.
SweepPlan plan_sweep(const Sweep& sweep, const StudyOptions& options, Device& device,
                     std::span<const Kernel> kernels = registered_kernels());

/// Any but `warning` may be empty.
struct SweepListener {
  std::function<void(const Run& run)> started;
  /// Work begins on CASE/SIZE.
  std::function<void(std::string_view name)> progress;
  std::function<void(const SweepResult& result, const Run& run)> sweep_done;
  Warn warning = ignore_warning;
  Keeper keeper;
};

/// Searches each of one or more sweeps, and returns every row that it verified and timed on the
/// way. After os::interrupted() the run is not to be used. Throws DeviceError.
Run run_sweeps(std::span<const SweepPlan> plans, Device& device, const SweepListener& observer);

}  // namespace gemmscope
