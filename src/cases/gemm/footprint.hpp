#pragma once

// How much memory a study needs, known before any of it is asked for.

#include <functional>
#include <span>

#include "cases/gemm/plan.hpp"

namespace gemmscope {

/// In bytes. They are doubles, since a product of sides can pass 2^64.
struct Footprint {
  double device = 0;
  double host = 0;
};

double fp32_bytes(std::int64_t rows, std::int64_t columns);

/// What a trial needs while it runs. A study that keeps more FP32 operands or results than the
/// trial's own gives their bytes.
Footprint working_set(std::span<const Problem> layers, double least_originals = 0,
                      double least_outputs = 0);

/// What a study of its own kind needs for one trial.
using TrialFootprint = std::function<Footprint(const GroupPlan& group, const TrialPlan& trial)>;

/// Marks the groups that do not fit, and throws InputError if none does. With `shared`, the groups
/// share their operands, so all must fit.
void check_memory(std::span<GroupPlan> groups, Device& device, const TrialFootprint& shared = {});

}  // namespace gemmscope
