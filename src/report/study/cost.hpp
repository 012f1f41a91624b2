#pragma once

// Heat, energy and money.

#include <span>
#include <string>
#include <string_view>

#include "analysis/cost.hpp"
#include "report/document/document.hpp"

namespace gemmscope {

/// A table for each of the three that some row has figures for. The rows are `with_metrics`.
Blocks cost_tables(std::span<const Row> group);

/// " A million inferences cost 0.5 in rent, 12 g of CO2.", or nothing.
Text cost_sentence(const Cost& cost, std::string_view inferences = "inferences");

}  // namespace gemmscope
