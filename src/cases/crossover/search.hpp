#pragma once

// The search for crossovers, in the two steps of any study: plan it, and then run it.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/cases/crossover_sweep.hpp"
#include "cases/gemm/plan.hpp"
#include "measure/session.hpp"

namespace gemmscope {

/// The largest size that a sweep goes to unless asked: the last power of two, up to 4096, at which
/// one call is still quick on such a device.
std::int64_t default_last_size(const Sweep& sweep, const DeviceInfo& device);

struct SweepPlan {
  Sweep sweep;
  StudyOptions options;
  std::vector<const Kernel*> references;
  /// At the largest size. Its first trial is fp32, and the rest are on Tensor Cores.
  GroupPlan largest;
};

/// With no precision in `options`, fp32 meets bf16, or else fp16, or else nothing. Named kernels
/// narrow each precision that one of them can run, and leave the others whole. Throws InputError.
SweepPlan plan_sweep(const Sweep& sweep, const StudyOptions& options, Device& device,
                     std::span<const Kernel> kernels = registered_kernels());

/// What a Session begins with for these sweeps. Its groups are only their largest sizes.
Case sweeps_case(std::span<const SweepPlan> plans);

/// Searches the sweep, in a session that has begun, and leaves there every row that it verified and
/// timed on the way. Throws Interrupted or DeviceError.
SweepResult search_sweep(const SweepPlan& plan, Session& session);

}  // namespace gemmscope
