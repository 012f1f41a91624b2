#include "report/study/cost.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/document/figures.hpp"
#include "report/row_table.hpp"

namespace gemmscope {
namespace {

/// "1980 > 1755": from the start of the load to its end.
RowColumn course_column(const char* heading, Figure ThermalSample::* sensor) {
  return {Column{heading}, [sensor](const Row& row) -> Text {
            if (row.trace.empty() || !(row.trace.back().*sensor)) return kNoFigure;
            const auto whole = [](double value) { return format_number(value, 3, 0); };
            return figure(row.trace.front().*sensor, whole) + " > " +
                   figure(row.trace.back().*sensor, whole);
          }};
}

Text throttle_cell(const Row& row) {
  return fmt::format("{}", fmt::join(row.throttle_reasons, ", "));
}

/// A line for each row that has any of the metrics that it `needs`.
Table cost_table(const char* title, std::span<const Row> group,
                 const std::vector<MetricName>& needs, const RowColumns& columns) {
  const RowColumn name{Column{title, kLeft, 13}, [](const Row& row) {
                         return quote(fmt::format("{:4} {}", row.precision, row.kernel));
                       }};
  Table table = row_table(group, RowColumns{name} + columns, [&](const Row& row) {
    return std::ranges::any_of(needs, [&](MetricName one) { return row.get(one).has_value(); });
  });
  table.overflow = Table::Overflow::wrap;
  return table;
}

}  // namespace

Blocks cost_tables(std::span<const Row> group) {
  return {cost_table("Heat", group, {"sustained_loss"},
                     {{"burst_us"},
                      {"sustained_loss"},
                      course_column("MHz", &ThermalSample::sm_mhz),
                      course_column("watts", &ThermalSample::watts),
                      course_column("deg C", &ThermalSample::celsius),
                      {Column{"throttle", kLeft}, throttle_cell}}),
          cost_table("Energy", group, {"joules_per_image"},
                     {{"joules"},
                      {"joules_per_image"},
                      {"watts"},
                      {"sampled_watts"},
                      {"gflops_per_watt"},
                      {"energy_delay"},
                      {"meter_overhead"}}),
          cost_table("Per million", group,
                     {"rent_per_million", "electricity_per_million", "gco2_per_million"},
                     {{"rent_per_million"}, {"electricity_per_million"}, {"gco2_per_million"}})};
}

Text cost_sentence(const Cost& cost, std::string_view inferences) {
  Texts parts;
  if (cost.rent) parts.push_back(metric_figure("rent_per_million", cost.rent) + " in rent");
  if (cost.electricity)
    parts.push_back(metric_figure("electricity_per_million", cost.electricity) + " in electricity");
  if (cost.grams_co2)
    parts.push_back(metric_figure("gco2_per_million", cost.grams_co2) + " of CO2");
  if (parts.empty()) return {};
  return fmt::format(" A million {} cost ", inferences) + join(parts, ", ") + ".";
}

}  // namespace gemmscope
