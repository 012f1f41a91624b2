#include "report/page/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/fleet.hpp"
#include "analysis/rows.hpp"
#include "core/errors.hpp"
#include "core/results/profilers.hpp"
#include "report/page/fleet.hpp"
#include "report/page/sections.hpp"

namespace gemmscope::page {
namespace {

/// Lengthens the titles that are shared, by whatever differs among the runs that share them.
void tell_apart(std::vector<TitledRun>& runs) {
  for (const std::string key :
       {"host_name", kCardKey, "timing_mode", kSpacingKey, "cache_mode", "weights", "file"}) {
    const auto detail = [&](const Run& run) { return key == "file" ? run.file : run.text_of(key); };
    std::map<std::string, std::set<std::string>> details;
    for (const TitledRun& titled : runs) details[titled.title].insert(detail(titled.run));
    for (TitledRun& titled : runs) {
      if (details[titled.title].size() < 2 || detail(titled.run).empty()) continue;
      titled.title += ", " + detail(titled.run);
    }
  }
}

void warn_of_doubts(const Run& run, Texts& warnings) {
  if (run.context.contains(kIncompleteKey)) {
    warnings.push_back(quote(run.file) + " is of a run that did not finish");
  }
  if (run.context.contains(kSharedKey)) {
    warnings.push_back(quote(run.file) + " was timed while another process was on its GPU");
  }
  if (run.context.contains(kDryRunKey)) {
    warnings.push_back(quote(run.file) + " is of a dry run, so it has no verdict");
  }
}

void warn_of_wrong_rows(const TitledRun& titled, Texts& warnings) {
  const std::vector<Row>& rows = titled.run.rows;
  const auto first = std::ranges::find(rows, Status::wrong, &Row::status);
  if (first == rows.end()) return;
  const auto more = std::ranges::count(rows, Status::wrong, &Row::status) - 1;
  warnings.push_back(quote(first->name()) + (more > 0 ? fmt::format(" and {} more", more) : "") +
                     " gave a wrong result on " + quote(titled.title));
}

/// Times taken in different ways must not pass for a difference between devices.
void warn_of_settings(std::span<const TitledRun> runs, Texts& warnings) {
  // Only runs of the same case are set against each other.
  const auto warn = [&](const char* key, const char* what, std::string_view only_case = "") {
    std::map<std::string_view, std::set<std::string>> values;
    for (const TitledRun& titled : runs) {
      for (const Row& row : titled.run.rows) {
        if (only_case.empty() || row.case_name == only_case)
          values[row.case_name].insert(titled.run.text_of(key));
      }
    }
    if (std::ranges::none_of(values, [](const auto& one) { return one.second.size() > 1; })) return;
    warnings.push_back("the runs differ in " + quote(key) + ", which alters their " + what);
  };
  warn("data_source", "times", "solve");
  for (const char* key :
       {"timing_mode", kSpacingKey, "cache_mode", "fill", "hidden", "scales", "calibration"}) {
    warn(key, "times");
  }
  for (const char* key : {"weights_hash", "normalization"}) warn(key, "errors and predictions");
}

}  // namespace

Report make_report(std::vector<Run> files) {
  for (Run& file : files) {
    // The tables list rows as the file does.
    std::ranges::stable_partition(file.rows, was_launched);
    file.context[kSpacingKey] = call_spacing(file);
    if (const char* variable = profiler_in(file.context)) {
      throw InputError(fmt::format("'{}' was timed under a profiler or sanitizer ({} was set)",
                                   file.file, variable));
    }
  }
  Report report{.document = fleet_document(files)};
  Document& document = report.document;
  for (const Run& file : files) warn_of_doubts(file, document.warnings);
  Merged merged = merge_shards(std::move(files));
  std::ranges::move(shard_warnings(merged), std::back_inserter(document.warnings));
  // A shell lists "run.cuda0.json" before "run.json", whose card ran alone and so should lead.
  std::ranges::stable_partition(merged.runs,
                                [](const Run& run) { return run.text_of(kCardKey).empty(); });
  for (Run& run : merged.runs) {
    std::string title = run.device.name.empty() ? run.file : run.device.name;
    report.runs.push_back({std::move(title), std::move(run)});
  }
  tell_apart(report.runs);
  for (const TitledRun& titled : report.runs) warn_of_wrong_rows(titled, document.warnings);
  warn_of_settings(report.runs, document.warnings);
  add_sections(document, report.runs);
  return report;
}

}  // namespace gemmscope::page
