#include "analysis/cases/train.hpp"

#include "analysis/rows.hpp"

namespace gemmscope {
namespace {

bool is_unfused(const Row& row) { return row.get("gradient_us").has_value(); }

double gemm_us(const Row& row) {
  return row.get("forward_us").value_or(0) + *row.get("gradient_us");
}

}  // namespace

StepVerdict step_verdict_of(std::span<const Row> group, const Run& run) {
  StepVerdict step{.verdict = verdict_of(group, run)};
  const Row* choice = step.verdict.choice;
  if (choice == nullptr) return step;
  step.unfused = fastest(
      group, [&](const Row& row) { return row.precision == choice->precision && is_unfused(row); });
  if (step.unfused == nullptr) return step;
  const auto us = [&](MetricName phase) { return step.unfused->get(phase).value_or(0); };
  step.adam_share =
      us("adam_us") / (us("cast_us") + gemm_us(*step.unfused) + us("backward_us") + us("adam_us"));
  if (const Row* baseline = baseline_of(group); baseline != nullptr && is_unfused(*baseline)) {
    step.gemm_gain = gemm_us(*baseline) / gemm_us(*step.unfused);
  }
  return step;
}

}  // namespace gemmscope
