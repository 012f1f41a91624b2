#pragma once

// Heat, energy and money in the terminal report.

#include <span>
#include <string>
#include <string_view>

#include "analysis/cost.hpp"
#include "core/results/run.hpp"
#include "report/style.hpp"

namespace gemmscope {

/// A table for each of the three that some row of the group has figures for.
std::string format_costs(std::span<const Row> group, const Run& run, Style style);

/// " A million inferences cost 0.5 in rent and 12 g of CO2.", or nothing.
std::string cost_sentence(const Cost& cost, std::string_view inferences = "inferences");

/// Four digits in uJ, mJ or J: "4.506 mJ".
std::string format_joules(double joules);

}  // namespace gemmscope
