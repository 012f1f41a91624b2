#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <vector>

#include "analysis/derived.hpp"
#include "analysis/rows.hpp"
#include "analysis/shards.hpp"
#include "io/results/results.hpp"

namespace gemmscope {
namespace {

std::string number_cell(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "";
}

std::string text_cell(std::string_view text) {
  // A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text.
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",\"\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace

std::string to_csv(const Run& run) {
  std::string csv = "name,status,time_us";
  for (const Metric& metric : kMetrics) csv += fmt::format(",{}", metric.name);
  csv += ",unit,label,throttle_reasons,reason";
  // A CSV has no context, and one shard must be told from another.
  const auto shard = run.context.find(kShardKey);
  csv += shard == run.context.end() ? "\n" : ",shard\n";

  for (std::vector<Row>& group : groups_of(run.rows)) {
    derive_metrics(group, run);
    for (const Row& row : group) {
      const auto time_us = is_timed(row) ? std::optional(row.time_us()) : std::nullopt;
      std::vector<std::string> cells{text_cell(row.name()), text_cell(status_of(row)),
                                     number_cell(time_us)};
      for (const Metric& metric : kMetrics) cells.push_back(number_cell(row.get(metric)));
      cells.insert(cells.end(),
                   {text_cell(time_us ? name_of(row.unit) : ""), text_cell(row.label),
                    text_cell(fmt::format("{}", fmt::join(row.throttle_reasons, "; "))),
                    text_cell(row.reason)});
      if (shard != run.context.end()) cells.push_back(text_cell(shard->second));
      csv += fmt::format("{}\n", fmt::join(cells, ","));
    }
  }
  return csv;
}

}  // namespace gemmscope
