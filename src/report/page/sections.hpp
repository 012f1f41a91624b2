#pragma once

// The parts of a report. One that has nothing to show has a table with no rows.

#include <span>

#include "report/page/report.hpp"

namespace gemmscope::page {

using Runs = std::span<const TitledRun>;

/// The verdicts are those in the files, so they agree with what each run printed.
Section verdict_section(Runs runs);
Section predictions_section(Runs runs);
Section steps_section(Runs runs);
Section solves_section(Runs runs);
/// Both are worked out from the rows, so that shards add up to a whole.
Section totals_section(Runs runs);
Section shares_section(Runs runs);
/// Each size's fastest row on each device, against the first device's.
Section devices_section(Runs runs);
Section latency_section(Runs runs);
Section rows_section(Runs runs);
Section machine_section(Runs runs);

}  // namespace gemmscope::page
