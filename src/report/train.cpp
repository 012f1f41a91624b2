#include "report/train.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/cases/train.hpp"
#include "analysis/ladder.hpp"
#include "analysis/rows.hpp"
#include "report/cost.hpp"
#include "report/names.hpp"
#include "report/screen.hpp"
#include "report/table.hpp"
#include "report/text.hpp"
#include "report/verdict.hpp"

namespace gemmscope {
namespace {

/// Where Adam takes this much of a step, no GEMM can make it three times as fast.
constexpr double kLargeShare = 1.0 / 3;

std::string milliseconds(double us) { return format_number(us / 1000, 3, 3); }

std::string share_text(std::optional<double> share) {
  return format_percent(share ? std::optional(100 * *share) : std::nullopt);
}

Cells cells_of(const Row& row, const Row* baseline, bool is_fastest) {
  if (!is_timed(row)) return {row.precision, row.kernel};
  const auto phase = [&](MetricName name) { return milliseconds(row.get(name).value_or(0)); };
  return {row.precision,
          row.kernel,
          format_time(row.time_us()),
          share_text(spread(row)),
          format_number(images_per_second(row), 3, 1),
          format_ratio(speedup(row, baseline)) + (is_fastest ? '*' : ' '),
          phase("cast_us"),
          phase("forward_us"),
          phase("backward_us"),
          row.get("gradient_us") ? phase("gradient_us") : "fused",
          phase("adam_us"),
          format_bytes(static_cast<std::size_t>(row.get("peak_bytes").value_or(0))),
          format_error(row.get("rel_error"))};
}

Cells verdict_cells(const Row& first, const StepVerdict& step, bool energy) {
  const Verdict& verdict = step.verdict;
  if (verdict.choice == nullptr) return {first.size, "none"};
  Cells cells{first.size,
              row_title(*verdict.choice),
              format_time(verdict.choice->time_us()),
              format_ratio(verdict.speedup),
              format_ratio(step.gemm_gain),
              share_text(step.adam_share)};
  const auto gain = verdict.energy_gain;
  if (energy) cells.push_back(share_text(gain ? std::optional(1 - (1 / *gain)) : std::nullopt));
  return cells;
}

/// Of the smallest batch.
std::string adam_sentence(const StepVerdict& step, Backend backend) {
  if (step.adam_share.value_or(0) < kLargeShare) return {};
  const Row& row = *step.unfused;
  std::string text = fmt::format(
      "At batch {}, Adam takes {} of the step in {}: it moves the FP32 weights and both moments, "
      "whatever the batch and the precision.",
      row.m, share_text(step.adam_share), row_title(row));
  if (is_tensor(row.unit) && step.gemm_gain > step.verdict.speedup) {
    text += fmt::format(
        " That memory traffic hides what {} gain: the GEMMs are {} as fast as in fp32, and the "
        "best step only {}.",
        unit_names(backend).tensor_unit, format_ratio(step.gemm_gain),
        format_ratio(step.verdict.speedup));
  }
  return wrap("", text);
}

std::string doubts(std::span<const Row> group, const Verdict& verdict, const Run& run) {
  std::string text;
  const auto add = [&](const std::string& doubt) {
    text += wrap("", fmt::format("At batch {}, {}.", group.front().m, doubt));
  };
  if (verdict.choice == nullptr && verdict.most_accurate != nullptr) {
    add(fmt::format("no row's error is within the --budget of {}", run.budget));
  }
  if (verdict.tied_with != nullptr) {
    add(row_title(*verdict.tied_with) + " does as well, within noise");
  }
  if (verdict.unsteady != nullptr) {
    add(fmt::format("the verdict is unreliable: the time of {} was not steady",
                    row_title(*verdict.unsteady)));
  }
  if (verdict.shut_out.empty()) return text;
  return text + wrap(fmt::format("At batch {}: ", group.front().m),
                     shut_out_sentence(verdict, group, run));
}

std::string step_key(const Run& run, Style style) {
  return style.dim(
      field("Columns",
            fmt::format("time: the median of a whole step. speedup: over the fastest fp32 row on "
                        "{}; * marks the fastest. cast to Adam: each phase alone, in ms; back is "
                        "the loss and the small gradients, and grad that of W1. error: of W1's "
                        "gradient, relative.",
                        unit_names(run.device.backend).plain_unit)));
}

std::string step_verdicts(const CaseGroups& groups, const Run& run, Style style) {
  std::vector<Column> columns{{"batch"},     {"best", true},  {"time"},
                              {"over fp32"}, {"GEMMs alone"}, {"Adam's share"}};
  const bool energy = run.idle_watts.has_value();
  if (energy) columns.push_back({"energy run"});
  std::vector<Cells> rows;
  std::string lesson;
  std::string notes;
  std::optional<std::int64_t> smallest;
  for (const std::vector<Row>& group : groups) {
    const StepVerdict step = step_verdict_of(group, run);
    rows.push_back(verdict_cells(group.front(), step, energy));
    notes += doubts(group, step.verdict, run);
    if (smallest && *smallest < group.front().m) continue;
    smallest = group.front().m;
    lesson = adam_sentence(step, run.device.backend);
  }
  return '\n' + style.bold(run.goal == Goal::energy ? "Verdict, by energy\n" : "Verdict\n") +
         format_columns(columns, rows, 2, style) + lesson + notes;
}

}  // namespace

std::string format_step_header(const Run& run, Style style) {
  return format_setting(run, style) + step_key(run, style);
}

std::string format_step_group(std::span<const Row> group, const Run& run, Style style) {
  const Row* best = fastest(group, [](const Row&) { return true; });
  const Row* baseline = baseline_of(group);
  std::vector<Cells> rows;
  for (const Row& row : group) rows.push_back(cells_of(row, baseline, &row == best));
  const std::vector<std::string> lines = align({{"type", true},
                                                {"kernel", true, 8},
                                                {"time", false, 8},
                                                {"spread"},
                                                {"images/s"},
                                                {"speedup"},
                                                {"cast", false, 5},
                                                {"forward"},
                                                {"back", false, 5},
                                                {"grad", false, 5},
                                                {"Adam", false, 5},
                                                {"memory", false, 8},
                                                {"error", false, 7}},
                                               rows, 1);
  const Row& first = group.front();
  std::string text =
      '\n' +
      style.bold(wrap("", fmt::format("Training step, batch {}, hidden {}", first.m, first.n))) +
      style.dim(wrap("", lines.front()));
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Row& row = group[i];
    const std::string& line = lines[i + 1];
    if (!is_timed(row)) {
      text += untimed_line(row, line, style);
    } else {
      text += &row == best ? style.good(line + '\n') : line + '\n';
    }
  }
  return text + clock_note(group, run.device) + format_costs(group, run, style);
}

std::string format_step_verdict(const Run& run, Style style) {
  if (why_no_verdict(run)) return no_verdict_line(run);
  return step_verdicts(groups_of(run.rows), run, style);
}

std::string format_step_screen(const Run& run, Style style) {
  const CaseGroups groups = groups_of(run.rows);
  const std::string key = step_key(run, style);
  const auto best_rows = [&](std::span<const Row> group) {
    std::vector<Row> rows;
    std::ranges::copy_if(group, std::back_inserter(rows),
                         [&](const Row& row) { return &row == rung_of(group, row.precision); });
    return rows.empty() ? "" : format_step_group(rows, run, style);
  };
  ScreenPart times = groups_part(groups, Priority::medium, best_rows, key);
  std::string all;
  for (const std::vector<Row>& group : groups) all += format_step_group(group, run, style);
  times.push_back({Priority::lowest, all + key});

  ScreenPart verdicts;
  if (!why_no_verdict(run)) {
    const auto text_of = [&](std::size_t sizes) {
      return step_verdicts(evenly_spaced(groups, sizes), run, style);
    };
    add_forms(verdicts, Priority::high, kSizesOnScreen, text_of);
    verdicts.push_back({Priority::low, text_of(groups.size())});
  }
  return format_screen_of({times, verdicts}, run, style);
}

}  // namespace gemmscope
