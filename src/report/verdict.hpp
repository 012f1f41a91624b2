#pragma once

#include <string>

#include "core/result.hpp"
#include "report/style.hpp"

namespace gemmscope {

/// The last part of a report: any cliffs, then each group's verdict under the run's budget.
/// Many groups get a line each, and only two of them a sentence.
std::string format_verdicts(const Run& run, Style style);

}  // namespace gemmscope
