#pragma once

// The terminal report of a search for crossovers. Print the header, then each sweep as it ends.

#include <map>
#include <span>
#include <string>

#include "analysis/cases/crossover_sweep.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

/// "always", "never", "from 65-72", "from 3, up to 96-103".
std::string format_crossover(const Crossover& crossover);

std::string format_crossover_header(const Run& run, Style style);

/// The sizes that were measured, then each answer beside its prediction.
std::string format_sweep(const SweepResult& result, const Run& run, Style style);

/// The first screen, after its header: the answers of one or more sweeps, and their sizes if they
/// fit.
std::string format_crossover_screen(std::span<const SweepResult> results, const Run& run,
                                    Style style);

/// The answers, for Run::context.
std::map<std::string, std::string> sweep_context(const SweepResult& result);

}  // namespace gemmscope
