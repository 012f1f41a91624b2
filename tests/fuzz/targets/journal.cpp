// The journal of a study.

#include "io/journal.hpp"

#include "fuzz/targets/target.hpp"
#include "io/results.hpp"
#include "made_up.hpp"

namespace gemmscope::fuzz {
namespace {

void read(std::string_view input) {
  const std::filesystem::path path = file_with(input);
  Journal journal(path);
  Run run{.results = journal.rows()};
  journal.restore_start(run);
  // What comes back goes into the run's result file.
  to_csv(run);
  journal.add_group(run.results);
  require(Journal(path).rows().size() == 2 * run.results.size(), "a journal can be continued");
}

std::vector<std::string> seeds() {
  return {written_by([](const std::filesystem::path& path) {
            Journal journal(path);
            journal.add_start(test::made_up_run());
            journal.add_warning("once");
          }),
          written_by([](const std::filesystem::path& path) {
            Result row = test::made_up_row("bf16", "mma", 20);
            row.energy = Energy{.joules = 2, .cast_joules = 3};
            row.heat = Heat{.burst_us = 4, .trace = {{.seconds = 1, .celsius = 60}}};
            row.throttle_reasons = {"power cap"};
            Journal(path).add_group(std::vector{row});
          })};
}

}  // namespace

const Target kJournal{"journal", read, seeds};

}  // namespace gemmscope::fuzz
