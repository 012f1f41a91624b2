#include "report/page/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/fleet.hpp"
#include "analysis/rows.hpp"
#include "report/cases/pipeline.hpp"
#include "report/cases/solve.hpp"
#include "report/cases/train.hpp"
#include "report/document/figures.hpp"
#include "report/names.hpp"
#include "report/row_table.hpp"
#include "report/study/advice.hpp"
#include "report/study/predictions.hpp"
#include "report/study/totals.hpp"

namespace gemmscope::page {
namespace {

using Runs = std::vector<const TitledRun*>;

/// With more runs than this, tables say it all.
constexpr std::size_t kMostSentences = 4;

/// A card that ran alone speaks for those that then ran together.
Runs leading(const Runs& runs) {
  Runs alone;
  std::ranges::copy_if(runs, std::back_inserter(alone), [](const TitledRun* titled) {
    return titled->run.text_of(kCardKey).empty();
  });
  return alone.empty() ? Runs{runs.front()} : alone;
}

/// The table of each run, one below the other, without the columns that none has figures for.
Table stacked(const Runs& runs, const auto& table_of) {
  Table table;
  for (const TitledRun* titled : runs)
    table.stack("run", runs.size() > 1 ? quote(titled->title) : Text(), table_of(titled->run));
  table.drop_blank_columns();
  return table;
}

/// The table, then `remark` and what the columns mean. It is empty if the table is.
Section table_section(const char* id, const char* title, const Table& table,
                      const Text& remark = {}) {
  if (table.rows.empty()) return {};
  return {title, {table, prose(join({remark, key_of(table).text}, " "), Tone::dim)}, id};
}

/// Puts a sentence on each of a few runs above the table.
Section introduced(Section section, const Runs& runs, const auto& sentence_of) {
  if (runs.size() > kMostSentences) return section;
  auto place = section.blocks.begin();
  for (const TitledRun* titled : runs)
    place = section.blocks.emplace(place, prose(sentence_of(*titled))) + 1;
  return section;
}

Text advice_sentences(const Advice& advice, const Run& run) {
  const Text size = " At " + quote(size_title(*advice.member));
  if (advice.choice.empty()) return size + ", no row qualifies.";
  std::vector<Row> group;
  std::ranges::copy_if(run.rows, std::back_inserter(group), [&](const Row& row) {
    return row.case_name == advice.member->case_name && row.size == advice.member->size;
  });
  return join({size + ", " + use_phrase(advice) + ": " + merit_phrase(advice) +
                   (advice.unsteady.empty() ? "." : " (unreliable)."),
               shut_out_sentence(verdict_of(group, run), group, run)},
              " ");
}

/// The first and last sizes of the last case, which is the whole MLP if there is one.
Text headline(const TitledRun& titled) {
  const std::vector<Advice> all = stored_advice(titled.run);
  if (all.empty()) return {};
  const Advice& last = all.back();
  const Advice& first = *std::ranges::find(all, last.member->case_name,
                                           [](const Advice& one) { return one.member->case_name; });
  Text text = quote(case_title(*last.member)) + " on " + quote(titled.title) + ", " +
              terms_phrase({last.member, 1}, titled.run) + "." +
              advice_sentences(first, titled.run);
  if (&first != &last) text += advice_sentences(last, titled.run);
  return text;
}

/// The verdicts are those in the files, so they agree with what each run printed.
Section verdict_section(const Runs& runs) {
  const Table table = stacked(
      runs, [](const Run& run) { return advice_table(stored_advice(run), run.device.backend); });
  return introduced(table_section("verdict", "Verdict", table), runs, headline);
}

Section accuracy_section(const Runs& runs) {
  return introduced(table_section("predictions", "Predictions", stacked(runs, predictions_table)),
                    runs, [](const TitledRun& titled) {
                      const std::string sentence = reference_sentence(titled.run);
                      return sentence.empty()
                                 ? Text()
                                 : "With " + quote(titled.run.text_of("weights")) + ", " + sentence;
                    });
}

/// Totals are worked out from the rows, so that shards add up to a whole.
Table workloads_table(const Runs& runs, const auto& table_of) {
  return stacked(runs, [&](const Run& run) {
    Table table;
    for (const Totals& all : totals_of(run))
      table.stack("workload", quote(all.workload->title), table_of(all, run));
    return table;
  });
}

Section totals_section(const Runs& runs) {
  const Table table =
      workloads_table(runs, [](const Totals& all, const Run&) { return totals_table(all); });
  return table_section("totals", "GEMM time", table, totals_key().text);
}

Section shares_section(const Runs& runs) {
  const Table table = workloads_table(runs, [](const Totals& all, const Run& run) {
    return shares_table(all, run.rows.size(), run);
  });
  return table_section("shares", "Where the GEMM time goes", table,
                       "In the listed precisions, or else in the fastest that meets the budget.");
}

/// Each size's fastest row on each device, against the first device's.
Section devices_section(const Runs& runs) {
  Table table{{{"case", kLeft},
               {"size", kLeft},
               {"run", kLeft},
               {"row", kLeft},
               {"time"},
               {"first run"},
               {"speed"}}};
  const auto groups = groups_of(runs.front()->run.rows);
  for (const TitledRun* titled : std::span(runs).subspan(1)) {
    std::map<std::string, double> times;
    for (const Row& row : titled->run.rows) {
      if (is_timed(row)) times[row.name()] = row.time_us();
    }
    for (const auto& group : groups) {
      const Row* base = fastest(group, [&](const Row& row) { return times.contains(row.name()); });
      if (base == nullptr) continue;
      const double us = times[base->name()];
      table.add({quote(case_title(*base)), quote(size_title(*base)), quote(titled->title),
                 quote(row_title(*base)), figure(us, Notation::time),
                 figure(base->time_us(), Notation::time),
                 figure(base->time_us() / us, Notation::ratio)});
    }
  }
  return introduced(table_section("devices", "Runs compared", table,
                                  "The first run's fastest row of each size, timed in each other "
                                  "run. Above 1, the other run is faster."),
                    {runs.front()},
                    [](const TitledRun& first) { return "Against " + quote(first.title) + "."; });
}

RowColumn full_name_column() {
  return {Column{"row", kLeft}, [](const Row& row) { return quote(row.name()); }};
}

/// A line for each timed row of the case.
Table case_table(const Runs& runs, std::string_view case_name, const RowColumns& columns) {
  return stacked(runs, [&](const Run& run) {
    return row_table(run.rows, RowColumns{full_name_column(), time_column()} + columns,
                     [&](const Row& row) { return row.case_name == case_name && is_timed(row); });
  });
}

/// Every metric, but for the work that a row's name gives and what a case's own section shows.
RowColumns metric_columns() {
  const RowColumns elsewhere = RowColumns{{"m"}, {"n"}, {"k"}, {"flops"}, {"least_bytes"}} +
                               pipeline_columns() + phase_columns() + solve_columns();
  RowColumns columns;
  for (const Metric& metric : kMetrics) {
    if (std::ranges::count(elsewhere, &metric, &RowColumn::metric) > 0) continue;
    RowColumn& column = columns.emplace_back(metric);
    if (metric.notation == Notation::error || metric.notation == Notation::count) continue;
    // A file may give speeds to a row that was wrong or did not run.
    column.cell = [cell = column.cell](const Row& row) {
      return is_timed(row) || row.status == Status::accuracy_only ? cell(row) : Text();
    };
  }
  return columns;
}

Section rows_section(const Runs& runs) {
  const RowColumn status{Column{"status", kLeft},
                         [](const Row& row) { return quote(is_timed(row) ? "" : status_of(row)); }};
  const RowColumn note{
      Column{.heading = "note", .left = true, .help = "The configuration, or why there is no time"},
      [](const Row& row) { return quote(is_timed(row) ? row.label : row.reason); }};
  const RowColumns columns =
      RowColumns{full_name_column(), status, time_column()} + metric_columns() + RowColumns{note};
  return table_section("rows", "All rows", stacked(runs, [&](const Run& run) {
                         return row_table(run.rows, columns, [](const Row&) { return true; });
                       }));
}

std::string peaks_text(const Run& run) {
  std::string text;
  for (const auto& [unit, tflops] : peak_tflops_by_name(run)) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", unit, format_number(tflops, 3, 3));
  }
  return text;
}

Table machine_table(const Run& run) {
  constexpr std::array<std::string_view, 8> kSaidOrDull{
      "device",       "backend",    "instruction_set",  "device_memory_bytes",
      "device_cores", "executable", "gemmscope_format", "json_schema_version"};
  Table table{{{"setting", kLeft}, {"value", kLeft}}};
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) table.add({quote(name), quote(value)});
  };
  const char* source = run.peaks.measured ? "measured" : "datasheet";
  add("device", device_title(run.device));
  add(fmt::format("peak TFLOPS ({})", source), peaks_text(run));
  add(fmt::format("peak GB/s ({})", source),
      run.peaks.dram_gbps > 0 ? format_number(run.peaks.dram_gbps, 3, 1) : "");
  for (const auto& [key, value] : run.context) {
    if (std::ranges::count(kSaidOrDull, key) == 0) add(key, value);
  }
  return table;
}

}  // namespace

void add_sections(Document& document, std::span<const TitledRun> runs) {
  Runs all;
  for (const TitledRun& titled : runs) all.push_back(&titled);
  const Runs lead = leading(all);
  const RowColumns steps =
      RowColumns{{"speedup"}, {"images_per_second"}} + phase_columns() + RowColumns{{"joules"}};
  const RowColumns solves =
      RowColumns{{"speedup"}} + solve_columns() + RowColumns{{"extra_bytes"}, {"joules"}};
  document.findings.insert(
      document.findings.begin(),
      {verdict_section(lead), accuracy_section(lead),
       table_section("steps", "Training steps", case_table(all, "train", steps),
                     "Each phase is timed alone."),
       table_section("solves", "Solves", case_table(all, "solve", solves)), totals_section(lead)});
  document.findings.push_back(devices_section(lead));
  document.details = {shares_section(lead),
                      table_section("host-to-host", "Host-to-host rows",
                                    case_table(all, "pipeline", pipeline_columns()),
                                    "Steps that overlap add up to more than the time."),
                      rows_section(all),
                      table_section("machine", "Machine", stacked(all, machine_table))};
  for (Sections* sections : {&document.findings, &document.details}) {
    std::erase_if(*sections, [](const Section& section) { return section.id.empty(); });
  }
}

}  // namespace gemmscope::page
