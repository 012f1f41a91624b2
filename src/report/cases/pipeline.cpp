#include "report/cases/pipeline.hpp"

#include <fmt/format.h>

#include "analysis/rows.hpp"
#include "report/document/figures.hpp"
#include "report/names.hpp"

namespace gemmscope {

RowColumns pipeline_columns(FigureWriter write_time) {
  RowColumns columns;
  for (const MetricName name : std::to_array<MetricName>(
           {"h2d_us", "cast_us", "kernel_us", "d2h_us", "p50_us", "p95_us", "p99_us"})) {
    columns.emplace_back(name, 6, write_time);
  }
  columns.emplace_back(MetricName("images_per_second"));
  return columns;
}

RowColumns transfer_columns() {
  // One unit throughout, so that the steps can be added up by eye.
  const FigureWriter microseconds = [](double us) { return format_number(us, 4, 1); };
  RowColumn time = time_column(microseconds);
  time.column = {"time/us"};
  return name_columns("transfer") + RowColumns{time} + pipeline_columns(microseconds);
}

Blocks pipeline_conclusions(const Run& run) {
  Blocks lines;
  for (const std::vector<Row>& group : groups_of(run.rows)) {
    const Row* best = fastest(group, is_pipeline);
    if (best == nullptr) continue;
    const Row* plain = fastest(group, [&](const Row& row) {
      return row.kernel == "pageable" && row.precision == best->precision && &row != best;
    });
    std::string sentence = fmt::format("{}, {} takes {}", size_title(*best), row_title(*best),
                                       format_time(best->time_us()));
    if (plain) sentence += ", " + format_ratio(speedup(*best, plain)) + " as fast as pageable";
    lines.emplace_back(headed(case_title(*best) + ": ", sentence + '.'));
  }
  return lines;
}

}  // namespace gemmscope
