#include "io/results/read_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/errors.hpp"
#include "io/json_fields.hpp"
#include "io/results/read_results.hpp"
#include "io/results/workloads_json.hpp"

namespace gemmscope {
namespace {

using namespace fields;

/// A count, cut off where it would no longer fit.
template <typename Whole>
Whole whole_of(const Json& object, const char* key, double most = 1e18) {
  return static_cast<Whole>(std::min(amount_of(object, key).value_or(0), most));
}

std::optional<Unit> unit_named(std::string_view name) {
  // These two are no precision's fastest.
  for (const Unit unit : {Unit::fp16, Unit::int8}) {
    if (name == name_of(unit)) return unit;
  }
  for (const Precision& precision : precisions()) {
    if (name == name_of(precision.unit)) return precision.unit;
  }
  return std::nullopt;
}

Figures figures_of(const Json& entry) {
  constexpr std::array<std::string_view, 8> kBookkeeping{
      "family_index", "per_family_instance_index",
      "threads",      "repetitions",
      "iterations",   "real_time",
      "cpu_time",     "index"};
  Figures figures;
  for (const auto& [key, value] : entry.items()) {
    if (value.is_number() && std::ranges::count(kBookkeeping, key) == 0) {
      figures.emplace(key, value.get<double>());
    }
  }
  return figures;
}

Peaks peaks_of(const Json& json, Figures& tflops) {
  Peaks peaks{.measured = flag_of(json, "measured"),
              .dram_gbps = amount_of(json, "dram_gbps").value_or(0),
              .launch_us = amount_of(json, "launch_us")};
  for (const auto& [name, entry] : object_of(json, "compute").items()) {
    const Peak peak{amount_of(entry, "tflops").value_or(0), amount_of(entry, "mhz"),
                    flag_of(entry, "measured")};
    if (peak.tflops == 0) continue;
    tflops[name] = peak.tflops;
    if (const auto unit = unit_named(name)) peaks.compute[*unit] = peak;
  }
  return peaks;
}

void read_context(const Json& context, SavedRun& saved) {
  Run& run = saved.run;
  run.device = {.backend = text_of(context, "backend") == "cuda" ? Backend::cuda : Backend::cpu,
                .name = text_of(context, "device"),
                .uuid = text_of(context, "device_uuid"),
                .instruction_set = text_of(context, "instruction_set"),
                .cores = whole_of<int>(context, "device_cores", 1e9),
                .max_mhz = amount_of(context, "device_max_mhz"),
                .memory_bytes = whole_of<std::size_t>(context, "device_memory_bytes"),
                .cache_bytes = whole_of<std::size_t>(context, "device_cache_bytes")};
  run.peaks = peaks_of(object_of(context, "peaks"), saved.peak_tflops);
  if (Figures unused; context.contains("ceilings")) {
    run.ceilings = peaks_of(object_of(context, "ceilings"), unused);
  }
  run.budget = amount_of(context, "budget").value_or(kDefaultBudget);
  run.budget_top1 = amount_of(context, "budget_top1");
  run.goal = text_of(context, "minimize") == name_of(Goal::energy) ? Goal::energy : Goal::time;
  run.idle_watts = amount_of(context, "idle_watts");
  run.prices = {amount_of(context, "price_per_hour"), amount_of(context, "price_per_kwh"),
                amount_of(context, "grid_gco2"), amount_of(context, "pue").value_or(1)};
}

/// A size may be a name of the user's, so it is whatever the other three parts leave.
void take_recorded(const RecordedRow& recorded, Row& row) {
  const std::string& name = recorded.name;
  if (std::ranges::count(name, '/') < 3) {
    throw InputError("a row's name is not CASE/SIZE/PRECISION/KERNEL");
  }
  const std::size_t first = name.find('/');
  const std::size_t last = name.rfind('/');
  const std::size_t middle = name.rfind('/', last - 1);
  row.case_name = name.substr(0, first);
  row.size = name.substr(first + 1, middle - first - 1);
  row.precision = name.substr(middle + 1, last - middle - 1);
  row.kernel = name.substr(last + 1);
  row.vendor |= recorded.vendor;
  row.status = recorded.status;
  row.reason = recorded.reason;
  if (row.status != Status::ok) return;
  for (const double us : recorded.samples_us) row.samples.push_back({.device_us = us});
  // The median is the row's figure, even in a file whose samples were pruned.
  if (row.samples.empty() || row.time_us() != recorded.time_us) {
    row.samples = {{.device_us = recorded.time_us}};
  }
}

void read_loads(const Json& entry, Row& row) {
  const auto amount = [&](const char* key) { return amount_of(entry, key).value_or(0); };
  if (amount_of(entry, "h2d_us")) {
    row.trip = {{amount("h2d_us"), amount("cast_us"), amount("kernel_us"), amount("d2h_us")},
                amount("p50_us"),
                amount("p95_us"),
                amount("p99_us"),
                whole_of<std::int64_t>(entry, "latency_calls")};
  } else {
    row.cast_us = amount_of(entry, "cast_us");
  }
  if (amount_of(entry, "joules")) {
    row.energy = {amount("joules"), amount("watts"), amount_of(entry, "sampled_watts"),
                  figure_of(figures_of(entry), "meter_overhead").value_or(0),
                  amount_of(entry, "cast_joules")};
  }
  if (!entry.contains("trace")) return;
  Heat& heat = row.heat.emplace(Heat{.burst_us = amount("burst_us")});
  for_each_entry(entry, "trace", [&](const Json& moment) {
    heat.trace.push_back({amount_of(moment, "seconds").value_or(0),
                          amount_of(moment, "time_us").value_or(0), amount_of(moment, "sm_mhz"),
                          amount_of(moment, "watts"), amount_of(moment, "celsius")});
  });
}

std::optional<Predictions> predictions_of(const Json& entry) {
  const auto images = whole_of<std::int64_t>(entry, "test_images", 1e12);
  if (images == 0) return std::nullopt;
  const auto count = [&](const char* key) {
    const double percent = std::min(amount_of(entry, key).value_or(0), 100.0);
    return std::llround(percent * static_cast<double>(images) / 100);
  };
  return Predictions{images, count("top1_pct"), count("agree_pct"),
                     amount_of(entry, "logits_mse").value_or(0)};
}

/// What only some kinds of row have.
void read_parts(const Json& entry, Row& row) {
  const auto amount = [&](const char* key) { return amount_of(entry, key).value_or(0); };
  const auto count = [&](const char* key) { return whole_of<std::int64_t>(entry, key); };
  if (amount_of(entry, "overflows")) {
    row.losses = {.overflows = count("overflows"),
                  .saturations = count("saturations"),
                  .flushes = count("flushes")};
  }
  if (amount_of(entry, "forward_us")) {
    row.phases = {amount("forward_us"), amount("backward_us"), amount_of(entry, "gradient_us"),
                  amount("adam_us"), amount("peak_bytes")};
  }
  if (amount_of(entry, "refinements")) {
    row.solution = {count("refinements"),
                    amount("backward_error"),
                    amount_of(entry, "forward_error"),
                    amount_of(entry, "prediction_error"),
                    amount("prepare_us"),
                    amount("factor_us"),
                    amount("refine_us"),
                    amount("extra_bytes")};
  }
}

/// From the one entry of a row that has its counters.
void read_details(const Json& entry, Row& row, SavedRow& saved) {
  saved.counters = figures_of(entry);
  saved.unit = text_of(entry, "unit");
  saved.status = text_of(entry, "status");
  saved.index = whole_of<std::size_t>(entry, "index");
  row.unit = unit_named(saved.unit)
                 .value_or(saved.unit.starts_with("tensor") ? Unit::tensor_bf16 : Unit::fp32);
  row.vendor = flag_of(entry, "vendor");
  row.label = text_of(entry, "label");
  row.m = whole_of<std::int64_t>(entry, "m");
  row.n = whole_of<std::int64_t>(entry, "n");
  row.k = whole_of<std::int64_t>(entry, "k");
  row.flops = amount_of(entry, "flops").value_or(0);
  row.least_bytes = amount_of(entry, "least_bytes").value_or(0);
  row.call_us = amount_of(entry, "call_us");
  row.sm_mhz = amount_of(entry, "sm_mhz");
  row.mse = amount_of(entry, "mse");
  row.rel_error = amount_of(entry, "rel_error");
  row.kernel_error = amount_of(entry, "kernel_error");
  row.max_abs_error = amount_of(entry, "max_abs_error");
  row.prune_error = amount_of(entry, "prune_error");
  row.predictions = predictions_of(entry);
  for (const Json& reason : list_of(entry, "throttle_reasons")) {
    if (reason.is_string()) row.throttle_reasons.push_back(reason.get<std::string>());
  }
  read_loads(entry, row);
  read_parts(entry, row);
}

const char* status_name(Status status) {
  if (status == Status::ok) return "ok";
  return status == Status::wrong ? "wrong" : "skipped";
}

/// What a row's entries hold besides that which every program's do.
struct RowExtras {
  Row row;
  SavedRow saved;
  std::vector<std::pair<std::size_t, Sample>> samples;  ///< With their places, and no device time.

  void add_benchmark(const Json& entry) {
    const std::string aggregate = text_of(entry, "aggregate_name");
    if (aggregate == "median" || aggregate == "error") read_details(entry, row, saved);
    if (!aggregate.empty()) return;
    samples.emplace_back(whole_of<std::size_t>(entry, "repetition_index"),
                         Sample{.calls = whole_of<std::int64_t>(entry, "iterations"),
                                .host_us = amount_of(entry, "cpu_time").value_or(0)});
  }

  void complete(const RecordedRow& recorded) {
    take_recorded(recorded, row);
    for (const auto& [place, sample] : samples) {
      if (place >= row.samples.size()) continue;
      row.samples[place].calls = sample.calls;
      row.samples[place].host_us = sample.host_us;
    }
    if (row.status != Status::skipped || saved.status.empty() || saved.status == "ok") {
      saved.status = status_name(row.status);
    }
  }
};

void require_ours(bool is_ours) {
  if (is_ours) return;
  throw InputError("gemmscope did not write it, and only 'gemmscope compare' reads such files");
}

SavedVerdict verdict_of(const Json& entry) {
  return {.case_name = text_of(entry, "case"),
          .size = text_of(entry, "size"),
          .choice = text_of(entry, "choice"),
          .tied_with = text_of(entry, "tied_with"),
          .unreliable = text_of(entry, "unreliable"),
          .bound = text_of(entry, "bound"),
          .figures = figures_of(entry)};
}

}  // namespace

SavedRun read_run(const std::filesystem::path& path) {
  SavedRun saved{.file = path.string()};
  std::map<std::string, RowExtras> extras;
  WorkloadReader workloads;
  const auto extras_of = [&](const Json& entry, const char* key) -> RowExtras& {
    return extras[without_time_suffix(text_of(entry, key))];
  };
  JsonVisitors visitors;
  visitors.objects["context"] = [&](const Json& context) {
    require_ours(context.contains(kFormatKey));
    read_context(context, saved);
  };
  visitors.entries["benchmarks"] = [&](const Json& entry) {
    extras_of(entry, "run_name").add_benchmark(entry);
  };
  visitors.entries["untimed"] = [&](const Json& entry) {
    RowExtras& untimed = extras_of(entry, "name");
    read_details(entry, untimed.row, untimed.saved);
  };
  visitors.entries["verdicts"] = [&](const Json& entry) {
    saved.verdicts.push_back(verdict_of(entry));
  };
  visitors.entries["workloads"] = [&](const Json& entry) { workloads.add(entry); };
  read_results(path, std::move(visitors), [&](RecordedRun recorded) {
    require_ours(recorded.context.contains(kFormatKey));
    saved.run.context = std::move(recorded.context);
    saved.run.rows.reserve(recorded.rows.size());
    for (const RecordedRow& row : recorded.rows) {
      RowExtras whole = std::exchange(extras[row.name], {});
      whole.complete(row);
      saved.run.rows.push_back(std::move(whole.row));
      saved.rows.push_back(std::move(whole.saved));
    }
  });
  saved.run.workloads = std::move(workloads).finish();
  return saved;
}

std::vector<Row> rows_as_run(const SavedRun& saved) {
  const std::vector<Row>& all = saved.run.rows;
  const auto untimed = std::ranges::find(all, Status::skipped, &Row::status);
  std::vector<Row> rows;
  auto timed = all.begin();
  for (auto next = untimed; next != all.end(); ++next) {
    const SavedRow& facts = saved.rows.at(static_cast<std::size_t>(next - all.begin()));
    while (timed != untimed && rows.size() < facts.index) rows.push_back(*timed++);
    rows.push_back(*next);
    if (facts.status == "accuracy-only") rows.back().status = Status::accuracy_only;
  }
  rows.insert(rows.end(), timed, untimed);
  return rows;
}

}  // namespace gemmscope
