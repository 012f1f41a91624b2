// The HTML page around the sections. Charts are written as data, which the scripts in `assets`
// draw.

#include "report/render/html.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "report/document/quoting.hpp"
#include "report/names.hpp"
#include "report/page/assets.hpp"
#include "report/page/report.hpp"

namespace gemmscope::page {
namespace {

using Json = nlohmann::json;

void put(Json& object, const char* key, std::optional<double> value) {
  if (value) object[key] = *value;
}

Json json_of(const Row& row) {
  Json json{{"case", printable(row.case_name)},   {"caseTitle", printable(case_title(row))},
            {"size", printable(size_title(row))}, {"precision", printable(row.precision)},
            {"kernel", printable(row.kernel)},    {"tensor", is_tensor(row.unit)},
            {"shape", {row.m, row.n, row.k}}};
  put(json, "error", row.get("rel_error"));
  if (!is_timed(row)) return json;
  json["us"] = row.time_us();
  put(json, "tflops", row.get("tflops"));
  put(json, "speedup", row.get("speedup"));
  put(json, "joules", row.get("joules"));
  if (row.least_bytes > 0) json["intensity"] = row.flops / row.least_bytes;
  if (is_pipeline(row)) {
    const auto us = [&](MetricName step) { return row.get(step).value_or(0); };
    json["steps"] = {us("h2d_us"), us("cast_us"), us("kernel_us"), us("d2h_us")};
    json["label"] = printable(row.label);
  }
  for (const ThermalSample& sample : row.trace) {
    Json& point = json["trace"].emplace_back(Json{{"seconds", sample.seconds}});
    put(point, "mhz", sample.sm_mhz);
    put(point, "watts", sample.watts);
    put(point, "us", sample.call_us);
  }
  return json;
}

Json json_of(const TitledRun& titled) {
  const Run& run = titled.run;
  const UnitNames units = unit_names(run.device.backend);
  Json rows = Json::array();
  for (const Row& row : run.rows) {
    if (is_timed(row) || (row.status != Status::wrong && row.get("rel_error"))) {
      rows.push_back(json_of(row));
    }
  }
  Json peaks = Json::array();
  for (const auto& [unit, tflops] : peak_tflops_by_name(run)) {
    peaks.push_back({{"unit", printable(unit)}, {"tflops", tflops}});
  }
  return {{"title", printable(titled.title)}, {"budget", run.budget},
          {"peaks", std::move(peaks)},        {"gbps", run.peaks.dram_gbps},
          {"plainUnit", units.plain_unit},    {"tensorUnit", units.tensor_unit},
          {"rows", std::move(rows)},          {"byTop1", run.budget_top1.has_value()}};
}

constexpr const char* kPage = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>gemmscope: {title}</title>
<style>
{style}</style>
</head>
<body>
<h1>gemmscope report</h1>
<noscript><p class="warning">The tables and charts need JavaScript.</p></noscript>
{warnings}{findings}<div id="charts">{no_charts}</div>
{details}<script id="data" type="application/json">{data}</script>
<script>
{library}
</script>
<script>
"use strict";
{script}</script>
</body>
</html>
)";

}  // namespace

std::string to_html(const Report& report) {
  Json data{{"runs", Json::array()}};
  for (const TitledRun& run : report.runs) data["runs"].push_back(json_of(run));
  std::string warnings;
  for (const Text& warning : report.document.warnings) {
    warnings += fmt::format("<p class=\"warning\">Warning: {}.</p>\n", to_html(warning));
  }
  const char* no_charts =
      "<p class=\"key\">There are no charts: this gemmscope has no Chart.js.</p>";
  return fmt::format(kPage, fmt::arg("title", to_html(Text(printable(report.runs.front().title)))),
                     fmt::arg("style", assets::style()), fmt::arg("warnings", warnings),
                     fmt::arg("findings", to_html(report.document.findings)),
                     fmt::arg("details", to_html(report.document.details)),
                     fmt::arg("no_charts", assets::chart_library().empty() ? no_charts : ""),
                     fmt::arg("data", embedded_json(data)),
                     fmt::arg("library", assets::chart_library()),
                     fmt::arg("script", assets::script()));
}

}  // namespace gemmscope::page
