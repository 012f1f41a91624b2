// The sections for rows that are whole jobs, with phases of their own: training steps and solves.

#include <algorithm>

#include "analysis/rows.hpp"
#include "report/page/cells.hpp"
#include "report/page/sections.hpp"

namespace gemmscope::page {
namespace {

struct MetricColumn {
  const char* heading;
  MetricName name;
  Text (*cell)(Figure);
};

Text whole(Figure value) { return value ? count(*value) : Text{}; }
Text bytes(Figure value) {
  return figure(value,
                format_bytes(static_cast<std::size_t>(std::clamp(value.value_or(0), 0., 1e18))));
}

/// A line for each timed row of the case.
Section with_rows(Section section, Runs runs, std::string_view case_name,
                  std::initializer_list<MetricColumn> columns) {
  section.table.headings = {"Run", "Row", "Time"};
  for (const MetricColumn& column : columns) section.table.headings.emplace_back(column.heading);
  for (const TitledRun& titled : runs) {
    for (const Row& row : titled.run.rows) {
      if (row.case_name != case_name || !is_timed(row)) continue;
      std::vector cells{run_cell(titled, runs), quote(row.name()), micros(row.time_us())};
      for (const MetricColumn& column : columns) {
        cells.push_back(column.cell(row.get(column.name)));
      }
      section.table.rows.push_back(std::move(cells));
    }
  }
  section.table.drop_empty_columns();
  return section;
}

}  // namespace

Section steps_section(Runs runs) {
  return with_rows({.id = "steps",
                    .title = "Training steps",
                    .key = "Each phase is timed alone. Where there is no Gradient, of W1, it is "
                           "fused into Adam. Speed-up: over fp32."},
                   runs, "train",
                   {{"Speed-up", "speedup", ratio},
                    {"Images/s", "images_per_second", whole},
                    {"Cast", "cast_us", micros},
                    {"Forward", "forward_us", micros},
                    {"Backward", "backward_us", micros},
                    {"Gradient", "gradient_us", micros},
                    {"Adam", "adam_us", micros},
                    {"Memory", "peak_bytes", bytes},
                    {"Energy", "joules", joules}});
}

Section solves_section(Runs runs) {
  return with_rows({.id = "solves",
                    .title = "Solves",
                    .key = "Speed-up: over FP64 Cholesky. The errors are those of the worst "
                           "right-hand side. Memory: besides the matrix."},
                   runs, "solve",
                   {{"Speed-up", "speedup", ratio},
                    {"Iterations", "refinements", whole},
                    {"Backward error", "backward_error", error},
                    {"Forward error", "forward_error", error},
                    {"RMSE", "prediction_error", number},
                    {"Prepare", "prepare_us", micros},
                    {"Factor", "factor_us", micros},
                    {"Solve", "refine_us", micros},
                    {"Memory", "extra_bytes", bytes},
                    {"Energy", "joules", joules}});
}

}  // namespace gemmscope::page
