#pragma once

// One timed row against the device's peaks. A figure whose peak is unknown is left out.

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/result.hpp"

namespace gemmscope {

struct Rates {
  double tflops = 0;
  double gbps = 0;
  std::optional<double> compute_sol_pct;  ///< Of the peak of the unit that the row used.
  std::optional<double> memory_sol_pct;   ///< Of the DRAM's.
};

/// The rates of `row` if one call takes `time_us`.
Rates rates_of(const Result& row, double time_us, const Peaks& peaks);

/// The timed rows that pass a measured peak by more than noise does, which shows it to be too low.
std::int64_t rows_past_measured_peaks(const Run& run);

enum class Bound : std::uint8_t { compute, memory, launch };

std::string_view name_of(Bound bound);

/// Where a row stands on the roofline.
struct Roofline {
  Bound bound = Bound::compute;  ///< Whichever of the three needs the most time at its peak.
  double least_us = 0;           ///< That time.
  double intensity = 0;          ///< The problem's FLOPs per byte.
  double ridge = 0;              ///< The intensity at which the row's unit and the DRAM tie.
};

/// Needs no samples, so it also predicts.
std::optional<Roofline> roofline_of(const Result& row, const Peaks& peaks);

}  // namespace gemmscope
