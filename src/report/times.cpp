#include "report/times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/ladder.hpp"
#include "analysis/verdict.hpp"
#include "core/results/plugin_row.hpp"
#include "report/names.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

using Group = std::vector<Row>;

/// What is `always` printed.
constexpr std::size_t kFewestTimes = 4;

/// Which timed rows of a group are shown. Each of the first four adds to the one before it.
enum class Detail : std::uint8_t {
  choice,   ///< The verdict's choice; and each plug-in, with the vendor in its format.
  formats,  ///< The best of each format.
  rivals,   ///< Our best and the vendor's in each format.
  all,
  study,  ///< The study's own four.
};

bool is_gemm_ex(const Row& row) {
  return row.kernel == "cublas" && (row.precision == "fp16" || row.precision == "bf16");
}

bool is_shown(const Row& row, const Group& group, const Row* choice, Detail detail) {
  const auto leads = [&](const auto& among) {
    return &row == fastest(group, [&](const Row& other) {
      return other.precision == row.precision && among(other);
    });
  };
  if (detail == Detail::study) {
    const bool plain = leads([](const Row& other) { return !is_tensor(other.unit); });
    return is_gemm_ex(row) || (plain && (row.precision == "fp32" || row.precision == "fp16"));
  }
  if (detail == Detail::all || &row == choice || is_plugin(row)) return true;
  if (detail >= Detail::formats && &row == rung_of(group, row.precision)) return true;
  const bool meets_plugin = std::ranges::any_of(group, [&](const Row& other) {
    return is_plugin(other) && is_timed(other) && other.precision == row.precision;
  });
  return (detail >= Detail::rivals || (row.vendor && meets_plugin)) &&
         leads([&](const Row& other) { return other.vendor == row.vendor && !is_plugin(other); });
}

Cells time_cells(const Row& row, const Group& group, const Run& run, Detail detail) {
  const UnitNames units = unit_names(run.device.backend, row.unit);
  const bool study = detail == Detail::study;
  std::string_view unit = is_tensor(row.unit) ? units.tensor : units.plain;
  if (study) unit = is_tensor(row.unit) ? units.tensor_unit : units.plain_unit;
  const Rates rates = rates_of(row, row.time_us(), run.peaks);
  return {"",
          row.precision,
          std::string(has_unknown_unit(row) ? "?" : unit),
          study && is_gemm_ex(row) ? "cublasGemmEx" : row.kernel,
          format_time(row.time_us()),
          format_ratio(speedup(row, baseline_of(group))),
          format_number(rates.tflops, 3, 4),
          format_percent(rates.compute_sol_pct),
          format_percent(rates.memory_sol_pct),
          format_error(row.get("mse"))};
}

/// The first line of each group has its size.
std::vector<Cells> time_rows(const CaseGroups& groups, const Run& run, Detail detail) {
  std::vector<Cells> rows;
  for (const Group& group : groups) {
    const Verdict verdict = verdict_of(group, run);
    const Row* choice = verdict.choice != nullptr ? verdict.choice : verdict.most_accurate;
    const std::size_t first = rows.size();
    for (const Row& row : group) {
      if (!is_timed(row) || !is_shown(row, group, choice, detail)) continue;
      rows.push_back(time_cells(row, group, run, detail));
    }
    if (rows.size() == first) continue;
    rows[first][0] = group[0].case_name == "gemm" ? group[0].size : std::to_string(group[0].m);
  }
  return rows;
}

std::string times_title(const Row& row) {
  if (row.case_name == "gemm") return "Times";
  if (row.case_name == "mlp") return "The whole MLP";
  return fmt::format("{}: {} inputs, {} outputs", case_title(row), row.k, row.n);
}

/// Of the case that `first` is a row of.
std::string times_table(const Row& first, std::span<const Cells> rows, Style style) {
  if (rows.empty()) return {};
  const Column size = first.case_name == "gemm" ? Column{"M x N x K", true} : Column{"batch"};
  return '\n' + style.bold(wrap("", times_title(first))) +
         format_fitted({size,
                        {"format", true},
                        {"unit", true},
                        {"kernel", true},
                        {"time", false, 8},
                        {"speed-up"},
                        {"TFLOPS"},
                        {"compute"},
                        {"memory"},
                        {"MSE", false, 7}},
                       {rows.begin(), rows.end()}, style);
}

std::string with_times_key(const std::string& tables, Style style) {
  if (tables.empty()) return tables;
  return tables + style.dim(
                      "compute, memory: speed of light (SOL), the share of that peak. "
                      "speed-up, MSE: against FP32.\n");
}

/// The first `most` of `rows`.
std::string first_times(const Row& first, std::span<const Cells> rows, std::size_t most,
                        Style style) {
  return with_times_key(times_table(first, rows.first(std::min(most, rows.size())), style) +
                            more_line(most, rows.size(), "row"),
                        style);
}

std::string case_times(std::span<const CaseGroups> cases, std::size_t sizes, Detail detail,
                       const Run& run, Style style) {
  std::string text;
  for (const CaseGroups& groups : cases) {
    text += times_table(groups[0][0], time_rows(evenly_spaced(groups, sizes), run, detail), style);
  }
  return with_times_key(text, style);
}

}  // namespace

ScreenPart study_times_part(std::span<const CaseGroups> cases, const Run& run, Style style) {
  // The whole MLP comes last, and has the verdict.
  const bool has_whole = cases.size() > 1 && cases.back()[0][0].case_name == "mlp";
  const auto layers = cases.first(cases.size() - (has_whole ? 1 : 0));
  const Group& largest = layers.front().back();
  const Detail detail = fastest(largest, is_gemm_ex) != nullptr ? Detail::study : Detail::formats;

  ScreenPart part{{Priority::always, first_times(largest[0], time_rows({largest}, run, detail),
                                                 kFewestTimes, style)}};
  add_forms(part, Priority::medium, kSizesOnScreen,
            [&](std::size_t sizes) { return case_times(layers, sizes, detail, run, style); });
  part.push_back({Priority::lowest, case_times(cases, kScreenLines, Detail::all, run, style)});
  return part;
}

ScreenPart shape_times_part(const CaseGroups& groups, const Run& run, Style style) {
  const std::vector<Cells> rows = time_rows(groups, run, Detail::choice);
  const auto text_of = [&](std::size_t most) {
    return first_times(groups[0][0], rows, most, style);
  };
  ScreenPart part{{Priority::always, text_of(kFewestTimes)}};
  // Beside a workload's totals, the rows come second.
  const Priority priority = run.workloads.empty() ? Priority::medium : Priority::lowest;
  add_forms(part, priority, rows.size(), text_of);
  if (groups.size() > kScreenLines) return part;
  for (const Detail detail : {Detail::formats, Detail::rivals, Detail::all}) {
    part.push_back({priority, case_times({&groups, 1}, groups.size(), detail, run, style)});
  }
  return part;
}

}  // namespace gemmscope
