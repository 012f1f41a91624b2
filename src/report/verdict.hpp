#pragma once

#include <span>
#include <string>

#include "analysis/rows.hpp"
#include "analysis/verdict.hpp"
#include "core/results/run.hpp"
#include "report/fit.hpp"
#include "report/style.hpp"

namespace gemmscope {

/// The last part of a report: any cliffs, then each group's verdict under the run's budget.
/// Many groups get a line each, and only two of them a sentence.
std::string format_verdicts(const Run& run, Style style);

/// For a first screen: what to use at a few sizes of the case.
ScreenPart verdict_part(const CaseGroups& groups, const Run& run, Style style);

/// "No verdict: ..." after an empty line; empty if the run has one.
std::string no_verdict_line(const Run& run);

/// "3.46x as fast as FP32, relative error 1.5e-02", of one of Verdict::shut_out.
std::string shut_out_terms(const Row& row, const Verdict& verdict, std::span<const Row> group,
                           const Run& run);

/// "The budget shuts out int8 wgmma: " and those terms; or nothing.
std::string shut_out_sentence(const Verdict& verdict, std::span<const Row> group, const Run& run);

/// An error that is over the budget, with enough digits to show that it is.
std::string format_excess_error(std::optional<double> error, double budget);

}  // namespace gemmscope
