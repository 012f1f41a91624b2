#include "analysis/roofline.hpp"

#include <algorithm>
#include <array>

#include "analysis/rows.hpp"

namespace gemmscope {
namespace {

// A TFLOPS is this many FLOPs a microsecond, and a GB/s this many bytes.
constexpr double kFlopsPerUs = 1e6;
constexpr double kBytesPerUs = 1e3;

std::optional<double> peak_tflops(const Peaks& peaks, Unit unit) {
  const auto found = peaks.compute.find(unit);
  if (found == peaks.compute.end() || found->second.tflops <= 0) return std::nullopt;
  return found->second.tflops;
}

}  // namespace

Rates rates_of(const Result& row, double time_us, const Peaks& peaks) {
  Rates rates{.tflops = row.flops / time_us / kFlopsPerUs,
              .gbps = row.least_bytes / time_us / kBytesPerUs};
  if (const auto peak = peak_tflops(peaks, row.unit)) {
    rates.compute_sol_pct = 100 * rates.tflops / *peak;
  }
  if (peaks.dram_gbps > 0) rates.memory_sol_pct = 100 * rates.gbps / peaks.dram_gbps;
  return rates;
}

std::int64_t rows_past_measured_peaks(const Run& run) {
  constexpr double kPastPct = 105;
  const auto mode = run.context.find("cache_mode");
  const bool cold = mode != run.context.end() && mode->second == "cold";
  return std::ranges::count_if(run.results, [&](const Result& row) {
    if (!is_timed(row)) return false;
    const Rates rates = rates_of(row, row.time_us(), run.peaks);
    return (rates.compute_sol_pct > kPastPct && run.peaks.compute.at(row.unit).measured) ||
           (rates.memory_sol_pct > kPastPct && run.peaks.measured && cold);
  });
}

std::string_view name_of(Bound bound) {
  constexpr std::array<std::string_view, 3> kNames{"compute", "memory", "launch"};
  return kNames.at(static_cast<std::size_t>(bound));
}

std::optional<Roofline> roofline_of(const Result& row, const Peaks& peaks) {
  const auto tflops = peak_tflops(peaks, row.unit);
  if (!tflops || peaks.dram_gbps <= 0 || row.least_bytes <= 0) return std::nullopt;
  const double flops_per_us = *tflops * kFlopsPerUs;
  const double bytes_per_us = peaks.dram_gbps * kBytesPerUs;

  Roofline roofline{.bound = Bound::compute,
                    .least_us = row.flops / flops_per_us,
                    .intensity = row.flops / row.least_bytes,
                    .ridge = flops_per_us / bytes_per_us};
  const auto consider = [&](Bound bound, double least_us) {
    if (least_us <= roofline.least_us) return;
    roofline.bound = bound;
    roofline.least_us = least_us;
  };
  consider(Bound::memory, row.least_bytes / bytes_per_us);
  consider(Bound::launch, peaks.launch_us.value_or(0));
  return roofline;
}

}  // namespace gemmscope
