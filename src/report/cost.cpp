#include "report/cost.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <vector>

#include "report/text.hpp"

namespace gemmscope {
namespace {

std::string figure(std::optional<double> value, int decimals = 9) {
  return value ? format_number(*value, 3, decimals) : std::string(kNoFigure);
}

/// "1980 > 1755": from the start of the load to its end.
std::string course(const Row& row, std::optional<double> ThermalSample::* sensor) {
  if (row.trace.empty() || !(row.trace.back().*sensor)) return std::string(kNoFigure);
  return figure(row.trace.front().*sensor, 0) + " > " + figure(row.trace.back().*sensor, 0);
}

Cells heat_cells(const Row& row) {
  const auto loss = sustained_loss(row);
  if (!loss) return {};
  return {format_time(*row.get("burst_us")),
          format_percent(100 * *loss),
          course(row, &ThermalSample::sm_mhz),
          course(row, &ThermalSample::watts),
          course(row, &ThermalSample::celsius),
          fmt::format("{}", fmt::join(row.throttle_reasons, ", "))};
}

Cells energy_cells(const Row& row) {
  const auto efficiency = efficiency_of(row);
  if (!efficiency) return {};
  return {format_joules(*row.get("joules")),
          format_joules(efficiency->joules_per_image),
          figure(row.get("watts"), 1),
          figure(row.get("sampled_watts"), 1),
          figure(efficiency->gflops_per_watt),
          format_error(efficiency->energy_delay),
          format_percent(100 * row.get("meter_overhead").value_or(0))};
}

Cells cost_cells(const Row& row, const Prices& prices) {
  const auto [rent, electricity, grams] = cost_of(row, prices);
  if (!rent && !electricity && !grams) return {};
  return {figure(rent), figure(electricity), figure(grams)};
}

/// A line for each row that has cells; nothing if none has.
std::string table(const std::string& title, std::vector<Column> columns, std::span<const Row> group,
                  const std::function<Cells(const Row&)>& cells_of, Style style) {
  std::vector<Cells> rows;
  for (const Row& row : group) {
    Cells cells = cells_of(row);
    if (cells.empty()) continue;
    cells.insert(cells.begin(), fmt::format("{:4} {}", row.precision, row.kernel));
    rows.push_back(std::move(cells));
  }
  if (rows.empty()) return {};
  columns.insert(columns.begin(), {title, true, 13});
  std::string text;
  for (const std::string& line : align(columns, rows, 2)) {
    text += text.empty() ? style.dim(wrap("", line)) : wrap("", line);
  }
  return text;
}

}  // namespace

std::string format_costs(std::span<const Row> group, const Run& run, Style style) {
  return table("Heat", {{"in bursts"}, {"loss"}, {"MHz"}, {"watts"}, {"deg C"}, {"throttle", true}},
               group, heat_cells, style) +
         table("Energy",
               {{"a call"}, {"an image"}, {"watts"}, {"sampled"}, {"GFLOPS/W"}, {"J*s"}, {"meter"}},
               group, energy_cells, style) +
         table(
             "Per million", {{"rent"}, {"electricity"}, {"g CO2"}}, group,
             [&](const Row& row) { return cost_cells(row, run.prices); }, style);
}

std::string cost_sentence(const Cost& cost, std::string_view inferences) {
  const auto [rent, electricity, grams] = cost;
  std::vector<std::string> parts;
  if (rent) parts.push_back(figure(rent) + " in rent");
  if (electricity) parts.push_back(figure(electricity) + " in electricity");
  if (grams) parts.push_back(figure(grams) + " g of CO2");
  if (parts.empty()) return {};
  return fmt::format(" A million {} cost {}.", inferences, fmt::join(parts, ", "));
}

std::string format_joules(double joules) {
  if (joules < 999.95e-6) return format_number(joules * 1e6, 4, 3) + " uJ";
  if (joules < 999.95e-3) return format_number(joules * 1e3, 4, 3) + " mJ";
  return format_number(joules, 4, 3) + " J";
}

}  // namespace gemmscope
