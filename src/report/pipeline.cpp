#include "report/pipeline.hpp"

#include <fmt/format.h>

#include <array>

#include "analysis/rows.hpp"
#include "report/names.hpp"
#include "report/text.hpp"

namespace gemmscope {

std::vector<std::string> pipeline_lines(std::span<const Row> group) {
  std::vector<Cells> rows;
  for (const Row& row : group) {
    Cells& cells = rows.emplace_back(Cells{row.precision, row.kernel});
    if (!is_timed(row)) continue;
    // One unit throughout, so that the steps can be added up by eye.
    cells.push_back(format_number(row.time_us(), 4, 1));
    for (const MetricName name : std::to_array<MetricName>(
             {"h2d_us", "cast_us", "kernel_us", "d2h_us", "p50_us", "p95_us", "p99_us"})) {
      cells.push_back(format_number(row.get(name).value_or(0), 4, 1));
    }
    cells.push_back(format_number(images_per_second(row), 3, 1));
  }
  std::vector<Column> columns{{"type", true}, {"transfer", true}};
  for (const char* heading : {"time/us", "h2d", "cast", "kernel", "d2h", "p50", "p95", "p99"}) {
    columns.push_back({heading, false, 6});
  }
  columns.push_back({"images/s"});
  return align(columns, rows, 1);
}

std::string pipeline_conclusions(const Run& run) {
  std::string text;
  for (const std::vector<Row>& group : groups_of(run.rows)) {
    const Row* best = fastest(group, is_pipeline);
    if (best == nullptr) continue;
    const Row* plain = fastest(group, [&](const Row& row) {
      return row.kernel == "pageable" && row.precision == best->precision && &row != best;
    });
    std::string sentence = fmt::format("{}, {} takes {}", size_title(*best), row_title(*best),
                                       format_time(best->time_us()));
    if (plain)
      sentence += fmt::format(", {} as fast as pageable", format_ratio(speedup(*best, plain)));
    text += wrap(case_title(*best) + ": ", sentence + '.');
  }
  return text;
}

}  // namespace gemmscope
