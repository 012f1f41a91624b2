#include "analysis/cases/train.hpp"

#include "analysis/rows.hpp"

namespace gemmscope {
namespace {

bool is_unfused(const Row& row) { return row.phases && row.phases->gradient_us; }

double gemm_us(const Row& row) { return row.phases->forward_us + *row.phases->gradient_us; }

}  // namespace

StepVerdict step_verdict_of(std::span<const Row> group, const Run& run) {
  StepVerdict step{.verdict = verdict_of(group, run)};
  const Row* choice = step.verdict.choice;
  if (choice == nullptr) return step;
  step.unfused = fastest(group, [&](const Row& row) {
    return row.precision == choice->precision && is_unfused(row);
  });
  if (step.unfused == nullptr) return step;
  const StepPhases& phases = *step.unfused->phases;
  step.adam_share = phases.adam_us / (step.unfused->cast_us.value_or(0) + gemm_us(*step.unfused) +
                                      phases.backward_us + phases.adam_us);
  if (const Row* baseline = baseline_of(group); baseline != nullptr && is_unfused(*baseline)) {
    step.gemm_gain = gemm_us(*baseline) / gemm_us(*step.unfused);
  }
  return step;
}

}  // namespace gemmscope
