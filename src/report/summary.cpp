#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "analysis/verdict.hpp"
#include "report/ladder.hpp"
#include "report/names.hpp"
#include "report/pipeline.hpp"
#include "report/predictions.hpp"
#include "report/table.hpp"
#include "report/tally.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

using Group = std::vector<Row>;

/// The precisions in which one of our kernels met a vendor's.
std::vector<std::string_view> contested(const std::vector<Group>& groups) {
  std::vector<std::string_view> names;
  for (const Precision& precision : precisions()) {
    const auto met = [&](const Group& group) {
      return ratio_to_vendor(group, precision.name).has_value();
    };
    if (std::ranges::any_of(groups, met)) names.push_back(precision.name);
  }
  return names;
}

/// "memory 91%": what holds the row back, and how close it comes to its highest roof.
std::string bound_cell(const Row& row, const Run& run) {
  const auto roofline = measured_roofline(row, run);
  if (!roofline) return std::string(kNoFigure);
  if (roofline->bound == Bound::cache) return std::string(name_of(Bound::cache));
  return fmt::format("{:7} {:3.0f}%", name_of(roofline->bound),
                     100 * roofline->least_us / row.time_us());
}

/// What a table says of each group, after its case and size.
struct Part {
  std::vector<Column> columns;
  std::string key;
  std::function<Cells(const Group&)> cells;
};

Part fastest_part(const Run& run) {
  return {{{"fastest", true}, {"speedup"}, {"bound", true}},
          fmt::format("fastest: on {}, whatever its error. speedup: over FP32, before the cast, "
                      "which the verdict "
                      "counts. bound: its roof, and how close it comes. ",
                      unit_names(run.device.backend).tensor_unit),
          [&run](const Group& group) {
            const Row* best = fastest_tensor(group);
            if (best == nullptr) return Cells(3, std::string(kNoFigure));
            return Cells{row_title(*best), format_ratio(speedup(*best, baseline_of(group))),
                         bound_cell(*best, run)};
          }};
}

Part vendor_part(const std::vector<std::string_view>& names) {
  Part part{.key = "Under each precision: our fastest kernel's speed over the vendor's."};
  for (const std::string_view name : names) part.columns.push_back({std::string(name)});
  part.cells = [names](const Group& group) {
    Cells cells;
    for (const auto name : names) cells.push_back(format_ratio(ratio_to_vendor(group, name)));
    return cells;
  };
  return part;
}

std::string table_of(std::span<const CaseGroups> cases, std::span<const Part> parts, Style style) {
  std::vector<Column> columns{{"case", true}, {"size", true}};
  std::string key;
  for (const Part& part : parts) {
    columns.insert(columns.end(), part.columns.begin(), part.columns.end());
    key += part.key;
  }
  std::vector<Cells> rows;
  for (const CaseGroups& groups : cases) {
    for (const Group& group : groups) {
      Cells cells{&group == &groups.front() ? case_title(group[0]) : "", size_title(group[0])};
      for (const Part& part : parts)
        std::ranges::move(part.cells(group), std::back_inserter(cells));
      rows.push_back(std::move(cells));
    }
  }
  return format_columns(columns, rows, 2, style) + style.dim(wrap("", key)) + '\n';
}

std::string overview(std::span<const CaseGroups> cases, const Run& run, Style style) {
  // More do not fit beside the fastest row.
  constexpr std::size_t kMostRatios = 4;
  const std::vector<Row> results = kernel_rows(run.rows);
  const std::vector<std::string_view> names = contested(groups_of(results));
  std::vector<Part> parts;
  if (fastest_tensor(results) != nullptr) parts.push_back(fastest_part(run));
  if (!names.empty()) parts.push_back(vendor_part(names));
  if (parts.empty()) return {};
  if (names.size() <= kMostRatios) return table_of(cases, parts, style);
  std::string text;
  for (const Part& part : parts) text += table_of(cases, {&part, 1}, style);
  return text;
}

struct Gain {
  double speedup;
  const Row* row;
};

/// "at batch 1 (fp8, error 3.8e-02, memory-bound)".
std::string place_of(const Gain& gain, const Run& run) {
  const Row& row = *gain.row;
  std::string text = fmt::format("at {} ({}", size_title(row), row.precision);
  if (row.get("rel_error")) text += ", error " + format_error(row.get("rel_error"));
  if (gain.speedup < 1) return text + "), so it is slower";
  const auto roofline = measured_roofline(row, run);
  if (!roofline || roofline->bound == Bound::none) return text + ')';
  return fmt::format("{}, {}-bound)", text, name_of(roofline->bound));
}

/// The least and the greatest gain over the sizes of one case.
std::string conclusion(const std::vector<Group>& groups, const Run& run) {
  std::vector<Gain> gains;
  for (const Group& group : groups) {
    const Row* best = fastest_tensor(group);
    if (best == nullptr) continue;
    if (const auto gain = speedup(*best, baseline_of(group))) gains.push_back({*gain, best});
  }
  const UnitNames units = unit_names(run.device.backend);
  const std::string lead = case_title(groups[0][0]) + ": ";
  if (gains.empty()) {
    return wrap(lead,
                fmt::format("no speed-up to give: it takes a row on {} and an fp32 row on {}.",
                            units.tensor_unit, units.plain_unit));
  }
  const auto [least, most] = std::ranges::minmax_element(gains, {}, &Gain::speedup);
  const std::string_view unit = least->row->unit == most->row->unit
                                    ? unit_names(run.device.backend, most->row->unit).tensor_unit
                                    : units.tensor_unit;
  // The gain is the row's and not the unit's: where memory is the bound, it comes from fewer bytes.
  std::string text = fmt::format("before the cast, the fastest row on {} is {} as fast as FP32 {}",
                                 unit, format_ratio(least->speedup), place_of(*least, run));
  if (least != most) {
    text += fmt::format(", and at best {}, {}", format_ratio(most->speedup), place_of(*most, run));
  }
  return wrap(lead, text + '.');
}

/// The tables were printed as their rows came, against the peaks of the header.
std::string raised_peaks(const Run& run) {
  if (!run.ceilings) return {};
  const Peaks& first = *run.ceilings;
  const auto raised = [&](const auto& entry) {
    const auto& [unit, peak] = entry;
    return (run.peaks.measured || peak.measured) && first.compute.contains(unit) &&
           peak.tflops > first.compute.at(unit).tflops;
  };
  if (std::ranges::none_of(run.peaks.compute, raised) &&
      !(run.peaks.measured && run.peaks.dram_gbps > first.dram_gbps)) {
    return {};
  }
  return "Rows passed a measured peak. The summary, the verdict and the files use these:\n" +
         format_peaks(run.peaks);
}

}  // namespace

std::string format_summary(const Run& run, Style style) {
  const auto cases = cases_of(run.rows);
  std::string text = format_ladder(cases, style) + format_predictions(run, style) + '\n';
  if (!why_no_verdict(run)) {
    text += style.bold("Summary\n") + overview(cases, run, style);
    for (const std::vector<Group>& groups : cases) text += conclusion(groups, run);
    text += pipeline_conclusions(run);
  }
  return text + raised_peaks(run) + format_tally(run, style);
}

}  // namespace gemmscope
