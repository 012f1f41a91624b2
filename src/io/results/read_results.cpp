#include "io/results/read_results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/errors.hpp"
#include "core/numeric/statistics.hpp"
#include "core/results/throttle.hpp"
#include "io/json_fields.hpp"

namespace gemmscope {
namespace {

using namespace fields;

/// NaN where the file has one.
double time_us_of(const Json& entry) {
  if (!entry.contains("real_time")) throw InputError("it has no \"real_time\"");
  const double time =
      amount_of(entry, "real_time").value_or(std::numeric_limits<double>::quiet_NaN());
  const std::string unit = text_of(entry, "time_unit");
  if (unit == "ns") return time / 1e3;
  if (unit == "us") return time;
  if (unit == "ms") return time * 1e3;
  if (unit == "s") return time * 1e6;
  throw InputError("\"time_unit\" is not ns, us, ms or s");
}

bool is_usable(double time_us) { return std::isfinite(time_us) && time_us > 0; }

struct Identity {
  std::string row;
  std::string aggregate;  ///< Empty for a sample.
};

Identity identity_of(const Json& entry) {
  const std::string name = text_of(entry, "name");
  if (name.empty()) throw InputError("it has no \"name\"");
  Identity identity{text_of(entry, "run_name"), text_of(entry, "aggregate_name")};
  if (identity.row.empty()) identity.row = name;
  if (!identity.aggregate.empty() || text_of(entry, "run_type") == "iteration") return identity;

  // Early versions of the library mark an aggregate by the end of its name alone.
  constexpr std::array<std::string_view, 6> kKnown{"mean", "median", "stddev", "cv", "BigO", "RMS"};
  const std::size_t mark = name.rfind('_');
  if (mark == std::string::npos) return identity;
  const std::string suffix = name.substr(mark + 1);
  if (entry.contains("run_type") || std::ranges::count(kKnown, suffix) > 0) {
    return {name.substr(0, mark), suffix};
  }
  return identity;
}

/// A row whose entries are still being gathered: they need not be next to each other.
struct Draft {
  RecordedRow row;
  std::optional<double> median_us;
  std::optional<double> mean_us;

  void add(const Json& entry, const std::string& aggregate) {
    if (flag_of(entry, "error_occurred")) {
      row.status = Status::wrong;
      row.reason = text_of(entry, "error_message");
    } else if (flag_of(entry, "skipped")) {
      skip(text_of(entry, "skip_message"));
    } else if (aggregate == "stddev") {
      if (const double us = time_us_of(entry); std::isfinite(us)) row.stddev_us = us;
    } else if (aggregate.empty()) {
      row.samples_us.push_back(time_us_of(entry));
      add_details(entry);
    } else if (aggregate == "median" || aggregate == "mean") {
      (aggregate == "median" ? median_us : mean_us) = time_us_of(entry);
      add_details(entry);
    }
  }

  void add_details(const Json& entry) {
    if (entry.contains("label")) row.label = text_of(entry, "label");
    // In another program's file, this key may be a counter.
    row.vendor |= entry.value("vendor", Json()) == true;
    if (const auto error = amount_of(entry, "kernel_error")) {
      row.kernel_error = std::max(*error, row.kernel_error.value_or(0));
    }
    if (const auto count = amount_of(entry, "repetitions")) {
      row.repetitions = static_cast<std::size_t>(std::min(*count, 1e9));
    }
    for (const Json& reason : list_of(entry, "throttle_reasons")) {
      row.crowded |= reason == Json(kCrowded);
    }
  }

  /// In another program's file, these names may mean something else.
  void add_our_counters(const Json& entry) {
    if (const auto error = amount_of(entry, "rel_error")) row.rel_error = error;
    if (const auto flops = amount_of(entry, "flops")) row.flops = flops;
    if (const auto bytes = amount_of(entry, "least_bytes")) row.least_bytes = bytes;
  }

  void skip(std::string reason) {
    if (row.status != Status::ok) return;
    row.status = Status::skipped;
    row.reason = std::move(reason);
  }

  RecordedRow finish() && {
    std::erase_if(row.samples_us, [](double us) { return !is_usable(us); });
    if (!row.samples_us.empty()) row.repetitions = row.samples_us.size();
    row.time_us =
        median_us.value_or(row.samples_us.empty() ? mean_us.value_or(0) : median(row.samples_us));
    if (!is_usable(row.time_us)) skip("its time is absent, zero or not finite");
    return std::move(row);
  }
};

class Rows {
 public:
  explicit Rows(bool ours) : ours_(ours) {}

  void add_benchmark(const Json& entry) {
    auto [name, aggregate] = identity_of(entry);
    // A fit of complexity is named after a whole family, and is no row.
    if (aggregate == "BigO" || aggregate == "RMS") return;
    if (ours_) name = without_time_suffix(std::move(name));
    const Instance instance{amount_of(entry, "family_index").value_or(0),
                            amount_of(entry, "per_family_instance_index").value_or(0)};
    Draft& draft = draft_of(name, ours_ ? Instance{} : instance);
    draft.add(entry, aggregate);
    if (ours_) draft.add_our_counters(entry);
  }

  void add_untimed(const Json& entry) {
    untimed_.push_back(entry);
  }

  std::vector<RecordedRow> finish() && {
    for (const Json& entry : untimed_) {
      Draft& draft = draft_of(identity_of(entry).row, {});
      draft.skip(text_of(entry, "reason"));
      draft.add_our_counters(entry);
    }
    std::vector<RecordedRow> rows;
    rows.reserve(drafts_.size());
    for (Draft& draft : drafts_) rows.push_back(std::move(draft).finish());
    return rows;
  }

 private:
  using Instance = std::pair<double, double>;

  /// Google Benchmark lets two benchmarks have one name. Their samples must not mix.
  Draft& draft_of(const std::string& name, Instance instance) {
    auto& instances = places_[name];
    const auto [place, is_new] = instances.try_emplace(instance, drafts_.size());
    if (is_new) {
      std::string unique = name;
      // A benchmark's own name may end in such a number.
      while (++uses_[unique] > 1) unique += fmt::format(" #{}", uses_[unique]);
      drafts_.emplace_back().row.name = std::move(unique);
    }
    return drafts_[place->second];
  }

  bool ours_;
  std::vector<Draft> drafts_;
  std::vector<Json> untimed_;
  std::map<std::string, std::map<Instance, std::size_t>> places_;
  std::map<std::string, std::size_t> uses_;
};

std::map<std::string, std::string> single_values_of(const Json& object) {
  std::map<std::string, std::string> values;
  for (const auto& [key, value] : object.items()) {
    if (value.is_structured() || value.is_null()) continue;
    values[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return values;
}

/// Has `first` see a value before whatever `visitor` was.
void prepend(JsonVisitor& visitor, JsonVisitor first) {
  visitor = [first = std::move(first), second = std::move(visitor)](const Json& value) {
    first(value);
    if (second) second(value);
  };
}

RecordedRun stream_results(const std::filesystem::path& path, JsonVisitors visitors) {
  RecordedRun run;
  // The context says whose file it is. Until it has come, rows are gathered in both ways.
  std::optional<bool> is_ours;
  Rows ours(true);
  Rows foreign(false);
  prepend(visitors.objects["context"], [&](const Json& context) {
    run.context = single_values_of(context);
    is_ours = run.context.contains(kFormatKey);
    if (*is_ours && run.context.at(kFormatKey) != "1") {
      throw InputError("its \"gemmscope_format\" is not 1: it needs a newer gemmscope");
    }
  });
  prepend(visitors.entries["benchmarks"], [&](const Json& entry) {
    if (is_ours.value_or(true)) ours.add_benchmark(entry);
    if (!is_ours.value_or(false)) foreign.add_benchmark(entry);
  });
  prepend(visitors.entries["untimed"], [&](const Json& entry) {
    if (is_ours.value_or(true)) ours.add_untimed(entry);
  });
  // These grow with the run too, so they must not be held even if no one reads them.
  for (const char* list : {"verdicts", "workloads", "totals", "padding"}) {
    visitors.entries.try_emplace(list, [](const Json& /*entry*/) {});
  }
  const Json rest = read_json_file(path, {}, visitors);
  if (!rest.contains("benchmarks")) {
    throw InputError("it is not Google Benchmark's JSON: it has no list \"benchmarks\"");
  }
  run.rows = std::move(is_ours.value_or(false) ? ours : foreign).finish();
  if (run.rows.empty()) throw InputError("it holds no rows");
  return run;
}

}  // namespace

void read_results(const std::filesystem::path& path, JsonVisitors visitors,
                  const std::function<void(RecordedRun)>& finish) {
  try {
    finish(stream_results(path, std::move(visitors)));
  } catch (const InputError& error) {
    const bool csv = path.extension() == ".csv";
    throw InputError(fmt::format("cannot read '{}': {}{}", path.string(), error.what(),
                                 csv ? "; a CSV has no samples, so write --out FILE.json" : ""));
  }
}

RecordedRun read_results(const std::filesystem::path& path) {
  RecordedRun run;
  read_results(path, {}, [&](RecordedRun read) { run = std::move(read); });
  return run;
}

std::map<std::string, std::string> context_in(const std::filesystem::path& path) {
  std::map<std::string, std::string> context;
  const auto keep_and_stop = [&](const Json& object) {
    context = single_values_of(object);
    throw InputError("the rest is not needed");
  };
  try {
    return stream_results(path, {.objects = {{"context", keep_and_stop}}}).context;
  } catch (const InputError&) {
    return context;
  }
}

std::string without_time_suffix(std::string name) {
  constexpr std::string_view kSuffix = "/manual_time";
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return name;
}

}  // namespace gemmscope
