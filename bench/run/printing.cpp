#include "bench/run/printing.hpp"

#include "bench/console.hpp"
#include "report/table.hpp"

namespace gemmscope {

void print_as_it_runs(Observer& observer, bool verbose, HeaderFormat header, GroupFormat group) {
  observer.started = [format = verbose ? header : format_screen_header](const Run& run) {
    console::print(format(run, stdout_style()));
  };
  if (!verbose) return;
  observer.group_done = [group](std::span<const Row> rows, const Run& run) {
    console::print(group(rows, run, stdout_style()));
  };
}

}  // namespace gemmscope
