#pragma once

// The solver's report.

#include <map>
#include <span>
#include <string>

#include "analysis/cases/solve.hpp"
#include "report/render/style.hpp"
#include "report/row_table.hpp"

namespace gemmscope {

/// A solve's errors and phases.
RowColumns solve_columns();

std::string format_solve_header(const Run& run, Style style);

/// The rows of one system.
std::string format_solves(std::span<const Row> group, const Run& run, Style style);

/// From which size, and up to which condition number, mixed precision pays.
std::string format_solve_findings(const Run& run, std::span<const Reach> reaches, Style style);

/// The first screen, after its header.
std::string format_solve_screen(const Run& run, std::span<const Reach> reaches, Style style);

/// Those findings, for Run::context.
std::map<std::string, std::string> solve_context(const Run& run, std::span<const Reach> reaches);

}  // namespace gemmscope
