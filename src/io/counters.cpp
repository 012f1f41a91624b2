#include "io/counters.hpp"

#include <cmath>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"

namespace gemmscope {

std::vector<Counter> counters_of(const Result& row, std::optional<double> time_us,
                                 const Peaks& peaks) {
  const auto known = [](auto size) {
    return size > 0 ? std::optional(static_cast<double>(size)) : std::nullopt;
  };
  const Rates rates = time_us ? rates_of(row, *time_us, peaks) : Rates{};
  std::vector<Counter> counters{{"m", known(row.m)},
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
                                {"cast_us", row.cast_us},
                                {"flops", known(row.flops)},
                                {"least_bytes", known(row.least_bytes)}};
  for (Counter& counter : counters) {
    if (counter.value && !std::isfinite(*counter.value)) counter.value.reset();
  }
  return counters;
}

std::string_view status_of(const Result& row) {
  if (row.status == Status::wrong) return "wrong";
  return is_timed(row) ? "ok" : "skipped";
}

}  // namespace gemmscope
