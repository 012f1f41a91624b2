#pragma once

#include <string>

#include "analysis/rows.hpp"
#include "report/render/fit.hpp"

namespace gemmscope {

/// The last part of a report: any cliffs, then each group's verdict under the run's budget.
/// Many groups get a line each, and only two of them a sentence.
std::string format_verdicts(const Run& run, Style style);

/// For a first screen: what to use at a few sizes of the case.
ScreenPart verdict_part(const CaseGroups& groups, const Run& run);

/// "No verdict: ..."; empty if the run has one.
Section no_verdict_section(const Run& run);

}  // namespace gemmscope
