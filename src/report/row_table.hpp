#pragma once

// Tables with a line for each Row. A column is a metric's name: kMetrics has its heading, its help
// and how it is written.

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/results/run.hpp"
#include "report/document/document.hpp"

namespace gemmscope {

/// Writes a figure where its metric's notation will not do.
using FigureWriter = std::string (*)(double);

struct RowColumn {
  RowColumn(MetricName name, std::size_t width = 0, FigureWriter write = nullptr);
  RowColumn(Column head, std::function<Text(const Row&)> cell_of)
      : column(std::move(head)), cell(std::move(cell_of)) {}

  Column column;
  std::function<Text(const Row&)> cell;
  const Metric* metric = nullptr;  ///< If it shows one.
};

using RowColumns = std::vector<RowColumn>;

RowColumns operator+(RowColumns columns, const RowColumns& more);

/// A metric's heading and help, for figures that are not a row's.
Column column_of(MetricName name);

/// "bf16", and "cublaslt" under `heading`.
RowColumns name_columns(std::string heading = "kernel", std::size_t width = 8);
RowColumn time_column(FigureWriter write = nullptr);
/// "CUDA" or "Tensor", or with `in_full` "CUDA cores".
RowColumn unit_column(Backend backend, bool in_full = false);
/// With a star for the row that is `best`.
RowColumn starred_speedup_column(const Row* best);

/// A copy of one group in which every metric agrees with the run's present peaks and prices.
std::vector<Row> with_metrics(std::span<const Row> group, const Run& run);

/// A line for each row that is `wanted`.
Table row_table(std::span<const Row> rows, const RowColumns& columns,
                const std::function<bool(const Row&)>& wanted);

/// A line for every row, with `best` marked. One that has no time keeps its first two columns,
/// which name it, and says why.
Table group_table(std::span<const Row> group, const RowColumns& columns, const Row* best);

}  // namespace gemmscope
