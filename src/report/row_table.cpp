#include "report/row_table.hpp"

#include <algorithm>

#include "analysis/derived.hpp"
#include "analysis/rows.hpp"
#include "core/results/plugin_row.hpp"
#include "report/document/figures.hpp"
#include "report/names.hpp"

namespace gemmscope {

RowColumn::RowColumn(MetricName name, std::size_t width, FigureWriter write)
    : column(column_of(name)),
      cell([name, write](const Row& row) {
        return write != nullptr ? figure(row.get(name), write) : metric_figure(name, row.get(name));
      }),
      metric(&name.metric()) {
  column.width = width;
}

RowColumns operator+(RowColumns columns, const RowColumns& more) {
  columns.insert(columns.end(), more.begin(), more.end());
  return columns;
}

Column column_of(MetricName name) {
  return {.heading = std::string(name.metric().heading), .help = std::string(name.metric().help)};
}

RowColumns name_columns(std::string heading, std::size_t width) {
  return {
      {Column{"type", kLeft}, [](const Row& row) { return quote(row.precision); }},
      {Column{std::move(heading), kLeft, width}, [](const Row& row) { return quote(row.kernel); }}};
}

RowColumn time_column(FigureWriter write) {
  return {Column{.heading = "time", .width = 8}, [write](const Row& row) {
            return figure(is_timed(row) ? Figure(row.time_us()) : std::nullopt,
                          write != nullptr ? write : format_time);
          }};
}

RowColumn unit_column(Backend backend, bool in_full) {
  return {Column{"unit", kLeft, 6}, [backend, in_full](const Row& row) -> Text {
            if (!is_timed(row)) return {};
            if (has_unknown_unit(row)) return "?";
            const UnitNames names = unit_names(backend, row.unit);
            if (in_full) return is_tensor(row.unit) ? names.tensor_unit : names.plain_unit;
            return is_tensor(row.unit) ? names.tensor : names.plain;
          }};
}

RowColumn starred_speedup_column(const Row* best) {
  return {column_of("speedup"), [best](const Row& row) {
            const Text speedup = metric_figure("speedup", row.get("speedup"));
            return is_timed(row) ? speedup + (&row == best ? "*" : " ") : speedup;
          }};
}

std::vector<Row> with_metrics(std::span<const Row> group, const Run& run) {
  std::vector<Row> rows(group.begin(), group.end());
  derive_metrics(rows, run);
  return rows;
}

Table row_table(std::span<const Row> rows, const RowColumns& columns,
                const std::function<bool(const Row&)>& wanted) {
  Table table;
  for (const RowColumn& one : columns) table.columns.push_back(one.column);
  for (const Row& row : rows) {
    if (!wanted(row)) continue;
    Texts& cells = table.add({}).cells;
    for (const RowColumn& one : columns) cells.push_back(one.cell(row));
  }
  return table;
}

Table group_table(std::span<const Row> group, const RowColumns& columns, const Row* best) {
  Table table = row_table(group, columns, [](const Row&) { return true; });
  table.gap = 1;
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Row& row = group[i];
    TableRow& line = table.rows[i];
    if (&row == best) line.tone = Tone::good;
    if (is_timed(row)) continue;
    const bool wrong = row.status == Status::wrong;
    line.tone = wrong ? Tone::bad : Tone::dim;
    if (row.status == Status::accuracy_only) {
      std::ranges::replace_if(line.cells, &Text::blank, Text());
      line.remark = prose("accuracy-only");
    } else {
      line.cells.resize(2);
      line.remark = headed(wrong ? "WRONG: " : "skipped: ", row.reason);
    }
  }
  return table;
}

}  // namespace gemmscope
