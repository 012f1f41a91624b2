#include "analysis/cases/crossover_sweep.hpp"

#include <algorithm>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"

namespace gemmscope {
namespace {

double overhead_us(const Row& row) {
  return row.get("cast_us").value_or(0) + row.get("call_us").value_or(0);
}

/// One pass that reads X in FP32 and writes it rounded.
double least_cast_us(const Row& row, const Peaks& peaks) {
  const std::size_t rounded = size_of(precision_named(row.precision).operand);
  const double bytes = static_cast<double>(row.m) * static_cast<double>(row.k) *
                       static_cast<double>(sizeof(float) + rounded);
  return std::max(bytes / (peaks.dram_gbps * 1e3), peaks.launch_us.value_or(0));
}

}  // namespace

double charged_us(const Row& row) { return row.time_us() + overhead_us(row); }

const Row* cheapest(std::span<const Row> rows, std::int64_t batch, std::string_view precision) {
  const Row* best = nullptr;
  for (const Row& row : rows) {
    if (row.m != batch || row.precision != precision || !is_timed(row)) continue;
    if (is_tensor(row.unit) == (precision == "fp32")) continue;
    if (best == nullptr || charged_us(row) < charged_us(*best)) best = &row;
  }
  return best;
}

std::vector<double> tensor_readings(const Row* plain, const Row* tensor) {
  if (plain == nullptr || tensor == nullptr) return {};
  // The two were not timed in pairs, so every sample of one meets every sample of the other.
  std::vector<double> readings;
  for (const Sample& slow : plain->samples) {
    for (const Sample& fast : tensor->samples) {
      readings.push_back((slow.device_us + overhead_us(*plain)) /
                         (fast.device_us + overhead_us(*tensor)));
    }
  }
  return readings;
}

Peaks attainable(Peaks ceilings, const Row* largest) {
  // Any nearer, and it may be the reads that hold the row back.
  constexpr double kPastRidge = 1.5;
  // Any slower, and the sweep has ended at a size too small to fill the device.
  constexpr double kLeastShare = 0.25;
  const auto roofline = largest ? roofline_of(*largest, ceilings) : std::nullopt;
  if (roofline && roofline->bound == Bound::compute &&
      roofline->intensity >= kPastRidge * roofline->ridge) {
    ceilings.compute.at(largest->unit).tflops *=
        std::clamp(roofline->least_us / largest->time_us(), kLeastShare, 1.0);
  }
  return ceilings;
}

std::vector<double> compute_readings(const Row* row, const Peaks& ceilings) {
  constexpr double kOverBytes = 1.2;
  constexpr double kLeastComputePct = 50;
  if (row == nullptr) return {};
  std::vector<double> readings;
  for (const Sample& sample : row->samples) {
    const Rates rates = rates_of(*row, sample.device_us, ceilings);
    if (!rates.compute_sol_pct || !rates.memory_sol_pct) return {};
    readings.push_back(std::min(100 / *rates.memory_sol_pct / kOverBytes,
                                *rates.compute_sol_pct / kLeastComputePct));
  }
  return readings;
}

std::vector<double> predicted_tensor_readings(const Row& plain, const Row& tensor,
                                              const Peaks& peaks) {
  const auto slow = roofline_of(plain, peaks);
  const auto fast = roofline_of(tensor, peaks);
  if (!slow || !fast) return {};
  return {slow->least_us / (fast->least_us + least_cast_us(tensor, peaks))};
}

std::vector<double> predicted_compute_readings(const Row& row, const Peaks& peaks) {
  const auto roofline = roofline_of(row, peaks);
  if (!roofline) return {};
  return {roofline->bound == Bound::compute ? 2 : 0.5};
}

}  // namespace gemmscope
