#include "io/results/counters.hpp"

#include <cmath>

#include "analysis/cost.hpp"
#include "analysis/cases/predictions.hpp"
#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"

namespace gemmscope {
namespace {

template <typename Record, typename Member>
std::optional<double> field(const std::optional<Record>& record, Member member) {
  return record ? std::optional(static_cast<double>((*record).*member)) : std::nullopt;
}

}  // namespace

std::vector<Counter> counters_of(const Row& row, std::optional<double> time_us, const Run& run) {
  const auto known = [](auto size) {
    return size > 0 ? std::optional(static_cast<double>(size)) : std::nullopt;
  };
  const Rates rates = time_us ? rates_of(row, *time_us, run.peaks) : Rates{};
  const auto step = [&](double Steps::* part) {
    return row.trip ? std::optional(row.trip->steps.*part) : std::nullopt;
  };
  const auto efficiency = efficiency_of(row);
  const Cost cost = cost_of(row, run.prices);
  const std::optional<Scores> scores = scores_of(row, run);
  std::vector<Counter> counters{
      {"m", known(row.m)},
      {"n", known(row.n)},
      {"k", known(row.k)},
      {"tflops", known(rates.tflops)},
      {"gbps", known(rates.gbps)},
      {"compute_sol_pct", rates.compute_sol_pct},
      {"memory_sol_pct", rates.memory_sol_pct},
      {"mse", row.mse},
      {"rel_error", row.rel_error},
      {"kernel_error", row.kernel_error},
      {"sm_mhz", row.sm_mhz},
      {"call_us", row.call_us},
      {"h2d_us", step(&Steps::h2d_us)},
      {"cast_us", row.trip ? row.trip->steps.cast_us : row.cast_us},
      {"kernel_us", step(&Steps::kernel_us)},
      {"d2h_us", step(&Steps::d2h_us)},
      {"p50_us", field(row.trip, &Trip::p50_us)},
      {"p95_us", field(row.trip, &Trip::p95_us)},
      {"p99_us", field(row.trip, &Trip::p99_us)},
      {"latency_calls", field(row.trip, &Trip::calls)},
      {"images_per_second", (row.trip || row.phases) && time_us
                                ? known(1e6 * static_cast<double>(row.m) / *time_us)
                                : std::nullopt},
      {"joules", field(row.energy, &Energy::joules)},
      {"joules_per_image", field(efficiency, &Efficiency::joules_per_image)},
      {"cast_joules", row.energy ? row.energy->cast_joules : std::nullopt},
      {"watts", field(row.energy, &Energy::watts)},
      {"sampled_watts", row.energy ? row.energy->sampled_watts : std::nullopt},
      {"gflops_per_watt", field(efficiency, &Efficiency::gflops_per_watt)},
      {"energy_delay", field(efficiency, &Efficiency::energy_delay)},
      {"meter_overhead", field(row.energy, &Energy::meter_overhead)},
      {"burst_us", field(row.heat, &Heat::burst_us)},
      {"sustained_loss", sustained_loss(row)},
      {"rent_per_million", cost.rent},
      {"electricity_per_million", cost.electricity},
      {"gco2_per_million", cost.grams_co2},
      {"flops", known(row.flops)},
      {"least_bytes", known(row.least_bytes)},
      {"max_abs_error", row.max_abs_error},
      {"prune_error", row.prune_error},
      {"overflows", field(row.losses, &RangeErrors::overflows)},
      {"saturations", field(row.losses, &RangeErrors::saturations)},
      {"flushes", field(row.losses, &RangeErrors::flushes)},
      {"top1_pct", field(scores, &Scores::top1_pct)},
      {"top1_low_pct", field(scores, &Scores::low_pct)},
      {"top1_high_pct", field(scores, &Scores::high_pct)},
      {"top1_lost", scores ? scores->lost : std::nullopt},
      {"agree_pct", field(scores, &Scores::agree_pct)},
      {"logits_mse", field(row.predictions, &Predictions::logits_mse)},
      {"test_images", field(row.predictions, &Predictions::images)},
      {"forward_us", field(row.phases, &StepPhases::forward_us)},
      {"backward_us", field(row.phases, &StepPhases::backward_us)},
      {"gradient_us", row.phases ? row.phases->gradient_us : std::nullopt},
      {"adam_us", field(row.phases, &StepPhases::adam_us)},
      {"peak_bytes", field(row.phases, &StepPhases::peak_bytes)},
      {"refinements", field(row.solution, &Solution::iterations)},
      {"backward_error", field(row.solution, &Solution::backward_error)},
      {"forward_error", row.solution ? row.solution->forward_error : std::nullopt},
      {"prediction_error", row.solution ? row.solution->prediction_error : std::nullopt},
      {"prepare_us", field(row.solution, &Solution::prepare_us)},
      {"factor_us", field(row.solution, &Solution::factor_us)},
      {"refine_us", field(row.solution, &Solution::refine_us)},
      {"extra_bytes", field(row.solution, &Solution::extra_bytes)}};
  for (Counter& counter : counters) {
    if (counter.value && !std::isfinite(*counter.value)) counter.value.reset();
  }
  return counters;
}

std::string_view status_of(const Row& row) {
  if (row.status == Status::wrong) return "wrong";
  if (row.status == Status::accuracy_only) return "accuracy-only";
  return is_timed(row) ? "ok" : "skipped";
}

}  // namespace gemmscope
