#include "bench/printing.hpp"

#include "bench/console.hpp"
#include "report/table.hpp"

namespace gemmscope {

void print_as_it_runs(Listener& listener, bool verbose, HeaderFormat header, GroupFormat group) {
  listener.started = [format = verbose ? header : format_screen_header](const Run& run) {
    console::print(format(run, stdout_style()));
  };
  if (!verbose) return;
  listener.group_done = [group](std::span<const Result> rows, const Run& run) {
    console::print(group(rows, run, stdout_style()));
  };
}

}  // namespace gemmscope
