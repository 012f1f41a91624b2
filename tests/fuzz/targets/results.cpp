// Row files, and what the gate, the report and --resume make of all that the readers accept.

#include "io/results/results.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "fuzz/targets/target.hpp"
#include "io/results/read_results.hpp"
#include "io/results/read_run.hpp"
#include "made_up.hpp"
#include "report/page/report.hpp"
#include "report/gate.hpp"

namespace gemmscope::fuzz {
namespace {

void check(const RecordedRun& run) {
  std::set<std::string> names;
  for (const RecordedRow& row : run.rows) {
    require(names.insert(row.name).second, "a row's name is unique");
    require(row.status != Status::ok || (std::isfinite(row.time_us) && row.time_us > 0),
            "a timed row has a time");
  }
}

void read(std::string_view input) {
  const std::filesystem::path path = file_with(input);
  const RecordedRun run = read_results(path);
  check(run);
  accepts([&] {
    const GateResult gate = run_gate(run, run, {});
    require(gate.count(Finding::slower) + gate.count(Finding::missing) == 0,
            "a run is no slower than itself, and has its own rows");
    format_gate(gate, {});
    format_gate_markdown(gate);
  });
  if (!run.context.contains("gemmscope_format")) return;
  const SavedRun saved = read_run(path);
  require(saved.rows.size() == run.rows.size(), "both readers find the same rows");
  // What --resume does.
  Run resumed = saved.run;
  resumed.rows = rows_as_run(saved);
  require(resumed.rows.size() == run.rows.size(), "a resumed run has every row");
  to_json(resumed);
  // Some sections need a second card of the model.
  SavedRun peer = saved;
  peer.run.device.uuid = "peer";
  const page::Report report = page::make_report({saved, peer});
  page::to_markdown(report.document);
  page::to_html(report);
}

/// Without blanks, and with one sample a row, so that more mutations hit something.
std::string seed_of(Run run) {
  for (Row& row : run.rows) {
    if (!row.samples.empty()) row.samples.resize(1);
  }
  return nlohmann::ordered_json::parse(to_json(run)).dump();
}

Run layer_run() {
  Run run = test::made_up_run(
      {test::made_up_row("fp32", "cublas", 100), test::made_up_row("bf16", "mma", 20),
       test::untimed(test::made_up_row("fp16", "mma", 1), Status::wrong, "NaN"),
       test::untimed(test::made_up_row("fp8", "mma", 1), Status::accuracy_only, "emulated")});
  run.context.insert({{"shard", "1/2"}, {"shard_study", "ab"}});
  return run;
}

Run loaded_run(const char* case_name) {
  Row row = test::made_up_row("fp32", "cublas", 100);
  row.case_name = case_name;
  row.size = "8";
  if (row.case_name == "pipeline") row.trip = Trip{{1, 2, 3, 4}, 5, 6, 7, 100};
  row.energy = Energy{.joules = 2, .watts = 300, .sampled_watts = 310};
  row.heat = Heat{.burst_us = 90, .trace = {{1, 100, 1700, 300, 60}}};
  row.throttle_reasons = {"power cap"};
  row.predictions = Predictions{100, 60, 99, 1e-6};
  Run run = test::made_up_run({row});
  run.context["fp32_correct"] = "61";
  run.idle_watts = 70;
  run.prices = {2, 0.2, 400, 1.2};
  return run;
}

Run jobs_run() {
  Run run = test::made_up_run(
      {test::made_up_row("bf16", "fused", 100), test::made_up_row("fp64", "cublas", 100)});
  run.rows[0].case_name = "train";
  run.rows[0].phases = StepPhases{1, 2, 3, 4, 5};
  run.rows[1].case_name = "solve";
  run.rows[1].solution = Solution{3, 1e-16, 1e-12, 0.5, 1, 2, 3, 4};
  run.context.insert({{"launch", "ab"}, {"launch_cards", "2"}, {"launch_card", "cuda:0"}});
  run.ceilings = run.peaks;
  return run;
}

Run workload_run() {
  Row row = test::made_up_row("bf16", "cublas", 100);
  row.case_name = "gemm";
  Run run = test::made_up_run({row});
  run.workloads = {{"list", {{"up", parse_gemm(row.size), &precision_named("bf16"), 3}}}};
  return run;
}

std::vector<std::string> seeds() {
  return {seed_of(layer_run()),
          seed_of(loaded_run("mlp")),
          seed_of(loaded_run("pipeline")),
          seed_of(jobs_run()),
          seed_of(workload_run()),
          R"({"context":{"num_cpus":2},"benchmarks":[
{"name":"a","family_index":0,"real_time":1.5,"time_unit":"ns","repetitions":2},
{"name":"a","family_index":1,"real_time":NaN,"time_unit":"ms"},
{"name":"a #2","real_time":2,"time_unit":"us"},
{"name":"b_mean","real_time":3,"time_unit":"us"},{"name":"b_stddev","real_time":1,"time_unit":"s"},
{"name":"c","run_type":"iteration","error_occurred":true,"error_message":"no"},
{"name":"d","skipped":true,"skip_message":"later"}]})"};
}

}  // namespace

const Target kResults{"results", read, seeds};

}  // namespace gemmscope::fuzz
