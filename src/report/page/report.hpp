#pragma once

#include <string>
#include <vector>

#include "core/results/run.hpp"
#include "report/document/document.hpp"

namespace gemmscope::page {

struct TitledRun {
  std::string title;  ///< Its device, and as much more as tells it from the others.
  Run run;
};

struct Report {
  Document document;
  std::vector<TitledRun> runs;  ///< With shards merged.
};

/// Throws InputError if a file was timed under a profiler.
Report make_report(std::vector<Run> files);

/// One file that needs no other. Without Chart.js, it has no charts and says so.
std::string to_html(const Report& report);

}  // namespace gemmscope::page
