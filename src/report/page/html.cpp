// Sentences are written as HTML. Tables and charts are written as data, which the scripts in
// `assets` draw: a browser takes seconds to lay out ten thousand rows, so they show a few at a
// time.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "report/names.hpp"
#include "report/page/assets.hpp"
#include "report/page/report.hpp"
#include "report/quoting.hpp"

namespace gemmscope::page {
namespace {

using Json = nlohmann::json;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool acts = c == '<' || c == '>' || c == '&' || c == '"';
    safe += acts ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return safe;
}

std::string html_of(const Sentence& sentence) {
  std::string html;
  for (const Text& text : sentence) {
    html += text.quoted ? "<b>" + escaped(text.text) + "</b>" : escaped(text.text);
  }
  return html;
}

/// A cell is its text, or its text and the figure that it sorts by.
Json json_of(const Table& table) {
  Json rows = Json::array();
  for (const auto& row : table.rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (const Text& cell : row) {
      cells.push_back(cell.figure ? Json::array({cell.text, *cell.figure}) : Json(cell.text));
    }
  }
  return {{"headings", table.headings}, {"rows", std::move(rows)}};
}

std::string html_of(const std::vector<Section>& sections, Json& tables) {
  std::string html;
  for (const Section& section : sections) {
    html += fmt::format("<section id=\"{}\"><h2>{}</h2>\n", section.id, section.title);
    for (const Sentence& sentence : section.sentences) html += "<p>" + html_of(sentence) + "</p>\n";
    html += fmt::format("<div class=\"table\"></div><p class=\"key\">{}</p></section>\n",
                        escaped(section.key));
    tables[section.id] = json_of(section.table);
  }
  return html;
}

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

/// With no '<' left, no text can end the element that holds it.
std::string embedded(const Json& data) {
  std::string text;
  for (const char c : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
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
  Json data{{"tables", Json::object()}, {"runs", Json::array()}};
  for (const TitledRun& run : report.runs) data["runs"].push_back(json_of(run));
  std::string warnings;
  for (const Sentence& warning : report.document.warnings) {
    warnings += fmt::format("<p class=\"warning\">Warning: {}.</p>\n", html_of(warning));
  }
  const std::string findings = html_of(report.document.findings, data["tables"]);
  const std::string details = html_of(report.document.details, data["tables"]);
  const char* no_charts =
      "<p class=\"key\">There are no charts: this gemmscope has no Chart.js.</p>";
  return fmt::format(kPage, fmt::arg("title", escaped(printable(report.runs.front().title))),
                     fmt::arg("style", assets::style()), fmt::arg("warnings", warnings),
                     fmt::arg("findings", findings), fmt::arg("details", details),
                     fmt::arg("no_charts", assets::chart_library().empty() ? no_charts : ""),
                     fmt::arg("data", embedded(data)), fmt::arg("library", assets::chart_library()),
                     fmt::arg("script", assets::script()));
}

}  // namespace gemmscope::page
