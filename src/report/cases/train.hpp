#pragma once

// The report of `gemmscope train`: the header, each batch as it is measured, the verdict.

#include <span>
#include <string>

#include "report/render/style.hpp"
#include "report/row_table.hpp"

namespace gemmscope {

/// A step's phases, each timed alone, and its memory.
RowColumns phase_columns(FigureWriter write_time = nullptr);

std::string format_step_header(const Run& run, Style style);

std::string format_step_group(std::span<const Row> group, const Run& run, Style style);

std::string format_step_verdict(const Run& run, Style style);

/// The first screen, after its header.
std::string format_step_screen(const Run& run, Style style);

}  // namespace gemmscope
