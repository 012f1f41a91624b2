#include "report/page/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/fleet.hpp"
#include "analysis/rows.hpp"
#include "report/cost.hpp"
#include "report/names.hpp"
#include "report/page/cells.hpp"
#include "report/predictions.hpp"
#include "report/text.hpp"
#include "report/totals.hpp"
#include "report/verdict.hpp"

namespace gemmscope::page {
namespace {

using GroupName = std::pair<std::string, std::string>;

/// With more runs than this, tables say it all.
constexpr std::size_t kMostSentences = 4;

/// A card that ran alone speaks for those that then ran together.
std::vector<const TitledRun*> leading(Runs runs) {
  std::vector<const TitledRun*> alone;
  for (const TitledRun& titled : runs) {
    if (titled.run.text_of(kCardKey).empty()) alone.push_back(&titled);
  }
  if (alone.empty()) alone.push_back(&runs.front());
  return alone;
}

/// A verdict, a row of its group, and the titles of the rows that it names.
struct Judged {
  const StoredVerdict* verdict;
  const Row* row;
  Text choice;
  Text tied_with;
  Text unreliable;

  [[nodiscard]] Figure operator[](const std::string& name) const {
    const auto found = verdict->figures.find(name);
    return found == verdict->figures.end() ? Figure() : found->second;
  }
};

/// In the order of the rows.
std::vector<Judged> judged_of(const Run& run) {
  if (why_no_verdict(run)) return {};
  std::map<GroupName, const StoredVerdict*> verdicts;
  for (const StoredVerdict& one : run.stored_verdicts) verdicts[{one.case_name, one.size}] = &one;
  std::map<std::string, std::string> titles;
  for (const Row& row : run.rows) titles[row.name()] = row.precision + ' ' + row.kernel;
  const auto title = [&](const std::string& name) {
    return quote(titles.contains(name) ? titles.at(name) : name);
  };
  std::vector<Judged> judged;
  for (const Row& row : run.rows) {
    const auto node = verdicts.extract({row.case_name, row.size});
    if (!node) continue;
    const StoredVerdict* verdict = node.mapped();
    judged.push_back({verdict, &row, title(verdict->choice), title(verdict->tied_with),
                      title(verdict->unreliable)});
  }
  return judged;
}

void add_shut_out(Sentence& sentence, const Row& member, const Run& run) {
  std::vector<Row> group;
  std::ranges::copy_if(run.rows, std::back_inserter(group), [&](const Row& row) {
    return row.case_name == member.case_name && row.size == member.size;
  });
  const Verdict verdict = verdict_of(group, run);
  for (const Row* row : verdict.shut_out) {
    sentence.insert(sentence.end(), {{" The budget shuts out "},
                                     quote(row_title(*row)),
                                     {": " + shut_out_terms(*row, verdict, group, run) + '.'}});
  }
}

void add_advice(Sentence& sentence, const Judged& judged, const Run& run) {
  const StoredVerdict& verdict = *judged.verdict;
  sentence.insert(sentence.end(), {{" At "}, quote(size_title(*judged.row))});
  if (verdict.choice.empty()) {
    sentence.push_back({", no row qualifies."});
    return;
  }
  sentence.insert(sentence.end(), {{", use "}, judged.choice});
  const Figure speedup = judged["speedup"];
  const Figure top1_pct = judged["top1_pct"];
  sentence.push_back(
      {fmt::format(": {}relative error {}{}{}.",
                   speedup.value_or(1) == 1 ? "" : format_ratio(speedup) + " as fast as FP32, ",
                   format_error(judged["rel_error"]),
                   top1_pct ? ", " + top1_phrase(*top1_pct, judged["top1_lost"]) : "",
                   verdict.unreliable.empty() ? "" : " (unreliable)")});
  add_shut_out(sentence, *judged.row, run);
}

/// The first and last sizes of the last case, which is the whole MLP if there is one.
Sentence headline(const TitledRun& titled, const std::vector<Judged>& all) {
  const Judged& last = all.back();
  const Judged& first = *std::ranges::find(all, last.row->case_name,
                                           [](const Judged& one) { return one.row->case_name; });
  const Run& terms = titled.run;
  Sentence sentence{quote(case_title(*last.row)),
                    {" on "},
                    quote(titled.title),
                    {fmt::format(", {}{}.", terms.goal == Goal::energy ? "by energy, " : "",
                                 budget_phrase(terms, is_judged_by_top1(*last.row, terms)))}};
  add_advice(sentence, first, terms);
  if (&first != &last) add_advice(sentence, last, terms);
  return sentence;
}

std::string peaks_text(const Run& run) {
  std::string text;
  for (const auto& [unit, tflops] : peak_tflops_by_name(run)) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", unit, format_number(tflops, 3, 3));
  }
  return text;
}

}  // namespace

Section verdict_section(Runs runs) {
  Section section{
      .id = "verdict",
      .title = "Verdict",
      .table = {.headings = {"Run", "Case", "Size", "Use", "Speed-up", "Type", "Tensor", "Error",
                             "Lost", "Energy", "Bound", "Tie", "Unreliable"}},
      .key = "Speed-up: over the fastest FP32 row without Tensor Cores, with the cast counted."};
  const std::vector<const TitledRun*> shown = leading(runs);
  for (const TitledRun* titled : shown) {
    const std::vector<Judged> all = judged_of(titled->run);
    if (!all.empty() && shown.size() <= kMostSentences) {
      section.sentences.push_back(headline(*titled, all));
    }
    for (const Judged& one : all) {
      const StoredVerdict& verdict = *one.verdict;
      section.table.rows.push_back({shown.size() > 1 ? quote(titled->title) : Text{},
                                    quote(case_title(*one.row)), quote(size_title(*one.row)),
                                    verdict.choice.empty() ? Text{"none qualifies"} : one.choice,
                                    ratio(one["speedup"]), ratio(one["type_gain"]),
                                    ratio(one["tensor_gain"]), error(one["rel_error"]),
                                    points(one["top1_lost"]), ratio(one["energy_gain"]),
                                    quote(verdict.bound), one.tied_with, one.unreliable});
    }
  }
  section.table.drop_empty_columns();
  for (const auto& [heading, meaning] :
       {std::pair{"Type",
                  " Type times Tensor is the speed-up: the smaller type's gain, and that of Tensor "
                  "Cores."},
        {"Lost", " Lost: points of top-1 accuracy below FP32's."},
        {"Energy", " Energy: FP32's joules over the choice's."},
        {"Tie", " Tie: a row that does as well."},
        {"Unreliable",
         " Unreliable: a row behind the verdict that was noisy or shared its cores."}}) {
    if (std::ranges::count(section.table.headings, heading) > 0) section.key += meaning;
  }
  return section;
}

Section predictions_section(Runs runs) {
  Section section{.id = "predictions",
                  .title = "Predictions",
                  .table = {.headings = {"Run", "Precision", "Kernel", "Top-1", "Interval", "Lost",
                                         "Agrees", "MSE"}},
                  .key = std::string(kPredictionsKey)};
  const std::vector<const TitledRun*> shown = leading(runs);
  for (const TitledRun* titled : shown) {
    const Run& run = titled->run;
    if (reference_accuracy(run) && shown.size() <= kMostSentences) {
      section.sentences.push_back(
          {{"With "}, quote(titled->run.text_of("weights")), {", " + reference_sentence(run)}});
    }
    for (const Row* row : scored_rows(run)) {
      const Scores scores = scores_of(*row, run).value();
      section.table.rows.push_back(
          {run_cell(*titled, runs), quote(row->precision), quote(row->kernel),
           top1(scores.top1_pct), figure(scores.low_pct, format_interval(scores)),
           points(scores.lost), top1(scores.agree_pct), error(row->get("logits_mse"))});
    }
  }
  section.table.drop_empty_columns();
  return section;
}

Section totals_section(Runs runs) {
  Section section{
      .id = "totals",
      .title = "GEMM time",
      .table = {.headings = {"Run", "Workload", "Precision", "GEMMs", "Missing", "Time", "Vendor",
                             "Speed-up", "Error", "Rent", "Electricity", "g CO2"}},
      .key =
          "Each GEMM's fastest verified kernel, times its calls. This is not model "
          "time: it has no casts, attention or other layers. Any cost is that of a million "
          "inferences."};
  for (const TitledRun* titled : leading(runs)) {
    for (const Totals& all : totals_of(titled->run)) {
      for (const Total& total : all.totals) {
        section.table.rows.push_back(
            {run_cell(*titled, runs), quote(all.workload->title), Text{total.precision},
             count(total.shares.size()), total.left_out() > 0 ? count(total.left_out()) : Text{},
             micros(total.time_us), micros(total.vendor_us), ratio(total.speedup),
             error(total.rel_error), amount(total.cost.rent), amount(total.cost.electricity),
             amount(total.cost.grams_co2)});
      }
    }
  }
  section.table.drop_empty_columns();
  return section;
}

Section shares_section(Runs runs) {
  Section section{
      .id = "shares",
      .title = "Where the GEMM time goes",
      .table = {.headings = {"Run", "Workload", "Name", "Row", "Calls", "A call", "Share"}},
      .key = "In the listed precisions, or else in the fastest that meets the budget."};
  for (const TitledRun* titled : leading(runs)) {
    for (const Totals& all : totals_of(titled->run)) {
      if (all.totals.empty()) continue;
      const Total& lead = all.totals[all.lead];
      for (const Share& share : lead.shares) {
        section.table.rows.push_back({run_cell(*titled, runs), quote(all.workload->title),
                                      quote(share_title(share)), quote(share.row->name()),
                                      count(share.calls), micros(share.row->time_us()),
                                      percent(100 * share.time_us() / lead.time_us)});
      }
    }
  }
  section.table.drop_empty_columns();
  return section;
}

Section devices_section(Runs runs) {
  Section section{
      .id = "devices",
      .title = "Runs compared",
      .table = {.headings = {"Case", "Size", "Run", "Row", "Time", "First run", "Speed"}},
      .key =
          "The first run's fastest row of each size, timed in each other run. Above "
          "1, the other run is faster."};
  const std::vector<const TitledRun*> shown = leading(runs);
  section.sentences = {{{"Against "}, quote(shown.front()->title), {"."}}};
  const auto groups = groups_of(shown.front()->run.rows);
  for (const TitledRun* titled : std::span(shown).subspan(1)) {
    std::map<std::string, double> times;
    for (const Row& row : titled->run.rows) {
      if (is_timed(row)) times[row.name()] = row.time_us();
    }
    for (const auto& group : groups) {
      const Row* base = fastest(group, [&](const Row& row) { return times.contains(row.name()); });
      if (base == nullptr) continue;
      const double us = times[base->name()];
      section.table.rows.push_back({quote(case_title(*base)), quote(size_title(*base)),
                                    quote(titled->title), quote(row_title(*base)), micros(us),
                                    micros(base->time_us()), ratio(base->time_us() / us)});
    }
  }
  return section;
}

Section latency_section(Runs runs) {
  Section section{.id = "host-to-host",
                  .title = "Host-to-host rows",
                  .table = {.headings = {"Run", "Row", "Time", "Upload", "Cast", "Kernels",
                                         "Download", "p50", "p95", "p99"}},
                  .key = "Steps that overlap add up to more than the time."};
  for (const TitledRun& titled : runs) {
    for (const Row& row : titled.run.rows) {
      if (!is_timed(row) || !is_pipeline(row)) continue;
      const auto us = [&](MetricName name) { return micros(row.get(name)); };
      section.table.rows.push_back(
          {run_cell(titled, runs), quote(row.name()), micros(row.time_us()), us("h2d_us"),
           us("cast_us"), us("kernel_us"), us("d2h_us"), us("p50_us"), us("p95_us"), us("p99_us")});
    }
  }
  section.table.drop_empty_columns();
  return section;
}

Section rows_section(Runs runs) {
  Section section{
      .id = "rows",
      .title = "All rows",
      .table = {.headings = {"Run", "Row", "Status", "Time", "Spread", "TFLOPS", "Compute",
                             "Memory", "Speed-up", "Error", "MSE", "Top-1", "Agrees", "Energy",
                             "Note"}},
      .key =
          "Compute and Memory: speed of light, as shares of the peaks. Speed-up: before the "
          "cast, and over fp32 except in a solve. Error: relative, against FP64. Note: the "
          "configuration, or why there is no time."};
  for (const TitledRun& titled : runs) {
    for (const Row& row : titled.run.rows) {
      const bool timed = is_timed(row);
      const auto speed = [&](MetricName name) { return timed ? row.get(name) : std::nullopt; };
      const Figure spread = speed("spread");
      section.table.rows.push_back(
          {run_cell(titled, runs), quote(row.name()), timed ? Text{} : quote(status_of(row)),
           timed ? micros(row.time_us()) : Text{}, spread ? percent(100 * *spread) : Text{},
           number(speed("tflops")), percent(speed("compute_sol_pct")),
           percent(speed("memory_sol_pct")), ratio(speed("speedup")), error(row.get("rel_error")),
           error(row.get("mse")), top1(row.get("top1_pct")), top1(row.get("agree_pct")),
           joules(speed("joules")), quote(timed ? row.label : row.reason)});
    }
  }
  section.table.drop_empty_columns();
  return section;
}

Section machine_section(Runs runs) {
  Section section{
      .id = "machine", .title = "Machine", .table = {.headings = {"Run", "Setting", "Value"}}};
  for (const TitledRun& titled : runs) {
    const auto add = [&](std::string_view name, const std::string& value) {
      if (value.empty()) return;
      section.table.rows.push_back({run_cell(titled, runs), quote(name), quote(value)});
    };
    const Peaks& peaks = titled.run.peaks;
    const char* source = peaks.measured ? "measured" : "datasheet";
    add("device", device_title(titled.run.device));
    add(fmt::format("peak TFLOPS ({})", source), peaks_text(titled.run));
    add(fmt::format("peak GB/s ({})", source),
        peaks.dram_gbps > 0 ? format_number(peaks.dram_gbps, 3, 1) : "");
    for (const auto& [key, value] : titled.run.context) {
      constexpr std::array<std::string_view, 8> kSaidOrDull{
          "device",       "backend",    "instruction_set",  "device_memory_bytes",
          "device_cores", "executable", "gemmscope_format", "json_schema_version"};
      if (std::ranges::count(kSaidOrDull, key) == 0) add(key, value);
    }
  }
  section.table.drop_empty_columns();
  return section;
}

}  // namespace gemmscope::page
