#pragma once

// The cells that the sections' tables are made of.

#include <fmt/format.h>

#include <optional>

#include "report/cost.hpp"
#include "report/page/sections.hpp"
#include "report/predictions.hpp"
#include "report/text.hpp"

namespace gemmscope::page {

using Figure = std::optional<double>;

inline Text ratio(Figure value) { return figure(value, format_ratio(value)); }
inline Text error(Figure value) { return figure(value, format_error(value)); }
inline Text percent(Figure value) { return figure(value, format_percent(value)); }
inline Text points(Figure value) { return figure(value, format_points(value)); }
inline Text top1(Figure value) { return figure(value, format_share(value.value_or(0))); }
inline Text number(Figure value) { return figure(value, format_number(value.value_or(0), 3, 4)); }
inline Text amount(Figure value) { return figure(value, format_number(value.value_or(0), 3, 9)); }
inline Text micros(Figure us) { return figure(us, format_time(us.value_or(0))); }
inline Text joules(Figure value) { return figure(value, format_joules(value.value_or(0))); }

inline Text count(auto value) {
  return figure(static_cast<double>(value), fmt::format("{:.0f}", static_cast<double>(value)));
}

inline Text run_cell(const TitledRun& run, Runs runs) {
  return runs.size() > 1 ? quote(run.title) : Text{};
}

}  // namespace gemmscope::page
