#pragma once

// Host-to-host inference.

#include "report/row_table.hpp"

namespace gemmscope {

/// A call's steps, and the percentiles of its latency.
RowColumns pipeline_columns(FigureWriter write_time = nullptr);

/// All columns of a pipeline's group on a terminal.
RowColumns transfer_columns();

/// For the summary: the best way at each batch, and what it gains.
Blocks pipeline_conclusions(const Run& run);

}  // namespace gemmscope
