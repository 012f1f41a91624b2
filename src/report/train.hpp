#pragma once

// The terminal report of `gemmscope train`: the header, each batch as it is measured, the verdict.

#include <span>
#include <string>

#include "core/results/run.hpp"
#include "report/style.hpp"

namespace gemmscope {

std::string format_step_header(const Run& run, Style style);

std::string format_step_group(std::span<const Row> group, const Run& run, Style style);

std::string format_step_verdict(const Run& run, Style style);

/// The first screen, after its header.
std::string format_step_screen(const Run& run, Style style);

}  // namespace gemmscope
