#include "report/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/totals.hpp"
#include "report/cost.hpp"
#include "report/names.hpp"
#include "report/predictions.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

using Group = std::vector<Row>;

// Beyond these, the end of a report would not fit a screen.
constexpr std::size_t kMostSentences = 4;
constexpr std::size_t kMostCliffs = 3;

std::string accuracy_phrase(const Row& row, const Run& run) {
  const std::optional<Scores> scores = scores_of(row, run);
  return scores ? ", " + top1_phrase(scores->top1_pct, scores->lost) : "";
}

std::string choice_sentence(const Verdict& verdict, const Run& run) {
  const UnitNames units = unit_names(run.device.backend);
  const Row& choice = *verdict.choice;
  std::string text = "use " + row_title(choice);
  if (verdict.tied_with != nullptr) text += " (a tie with " + row_title(*verdict.tied_with) + ')';
  const std::string error =
      "relative error " + format_error(choice.get("rel_error")) + accuracy_phrase(choice, run);
  if (choice.precision == "fp32" && !is_tensor(choice.unit)) {
    return fmt::format("{} on {}: {}. No other format within the budget {}.", text,
                       units.plain_unit, error,
                       verdict.goal == Goal::time ? "is faster" : "takes less energy");
  }
  text += ": ";
  if (verdict.speedup) {
    text += format_ratio(verdict.speedup) + " as fast as FP32";
    text += choice.get("cast_us") ? " with its cast, " : ", ";
  }
  return text + error + '.';
}

std::string bound_sentence(const Roofline& roofline, bool with_ridge) {
  if (roofline.bound == Bound::cache) return " The cache serves it, so DRAM is not its bound.";
  if (roofline.bound == Bound::none) return " It is far from every peak.";
  if (roofline.bound == Bound::alignment) {
    return " It is far from every peak, since rows of X, W or Y are not multiples of 16 bytes.";
  }
  const std::string ridge =
      fmt::format(" ({} FLOP/byte; ridge {})", format_number(roofline.intensity, 2, 2),
                  format_number(roofline.ridge, 2, 2));
  return fmt::format(" Bound by {}{}.", name_of(roofline.bound), with_ridge ? ridge : "");
}

std::string energy_sentence(const Verdict& verdict) {
  const auto joules = total_joules(*verdict.choice);
  if (!joules) return {};
  std::string text = fmt::format(" A call takes {}", format_joules(*joules));
  if (verdict.energy_gain && verdict.choice->precision != "fp32") {
    text += fmt::format("; FP32 takes {} as much", format_ratio(verdict.energy_gain));
  }
  return text + '.';
}

/// It comes before the advice, so that nobody reads the figures without it.
std::string caveat(const Verdict& verdict) {
  if (verdict.unsteady == nullptr) return {};
  const Row& row = *verdict.unsteady;
  return fmt::format(
      "unreliable, since {} {}: run it again on an idle machine. As measured, ", row_title(row),
      is_crowded(row) ? "shared its cores with other processes"
                      : "has a spread of " + format_percent(100 * spread(row).value_or(0)));
}

std::string advice(const Verdict& verdict, const Group& group, const Run& run, bool with_ridge) {
  const bool by_top1 = is_judged_by_top1(group.front(), run);
  const UnitNames units = unit_names(run.device.backend);
  if (verdict.most_accurate == nullptr) {
    return by_top1 ? "no timed row has predictions." : "no row was verified.";
  }
  if (verdict.choice == nullptr && by_top1) {
    return fmt::format("nothing meets the budget. The most accurate is {}{}.",
                       row_title(*verdict.most_accurate),
                       accuracy_phrase(*verdict.most_accurate, run));
  }
  if (verdict.choice == nullptr) {
    return fmt::format("nothing meets the budget. The least error is {}, from {}.",
                       format_error(verdict.most_accurate->get("rel_error")),
                       row_title(*verdict.most_accurate));
  }
  std::string text = caveat(verdict) + choice_sentence(verdict, run);
  if (verdict.roofline) text += bound_sentence(*verdict.roofline, with_ridge);
  if (verdict.type_gain && is_tensor(verdict.choice->unit)) {
    text += fmt::format(" The type gives {}, {} {}.", format_ratio(verdict.type_gain),
                        units.tensor_unit, format_ratio(verdict.tensor_gain));
  } else if (verdict.type_gain) {
    text += " The type gives all of the gain.";
  }
  text += energy_sentence(verdict);
  // An inference of a workload takes all of its GEMMs, so its total has the cost.
  if (is_in_workload(*verdict.choice, run)) return text;
  return text + cost_sentence(cost_of(*verdict.choice, run.prices));
}

/// The advice, and below it what the budget shuts out.
std::string advice_lines(const std::string& lead, const Group& group, const Run& run,
                         bool with_ridge) {
  const Verdict verdict = verdict_of(group, run);
  const std::string shut_out = shut_out_sentence(verdict, group, run);
  return wrap(lead, advice(verdict, group, run, with_ridge)) +
         (shut_out.empty() ? "" : wrap(std::string(lead.size(), ' '), shut_out));
}

std::string cliff_sentence(const Cliff& cliff) {
  const double ratio = cliff.larger->time_us() / cliff.smaller->time_us();
  return fmt::format("{}, {} is {} as {} at {} as at {}.", case_title(*cliff.larger),
                     row_title(*cliff.larger), format_ratio(ratio > 1 ? ratio : 1 / ratio),
                     ratio > 1 ? "slow" : "fast", size_title(*cliff.larger),
                     size_title(*cliff.smaller));
}

std::string cliff_lines(std::span<const Row> rows) {
  std::vector<Cliff> cliffs = cliffs_of(rows);
  const auto steepness = [](const Cliff& cliff) {
    const double time = cliff.larger->time_us() / cliff.smaller->time_us();
    const double work =
        static_cast<double>(cliff.larger->m) / static_cast<double>(cliff.smaller->m);
    return std::max(time / work, 1 / time);
  };
  std::ranges::stable_sort(cliffs, std::greater(), steepness);
  std::string text;
  for (std::size_t i = 0; i < std::min(cliffs.size(), kMostCliffs); ++i) {
    text += wrap("Cliff: ", cliff_sentence(cliffs[i]));
  }
  if (cliffs.size() <= kMostCliffs) return text;
  return text + fmt::format("Lesser cliffs: {}.\n", cliffs.size() - kMostCliffs);
}

/// The columns that only some runs have figures for.
struct Extras {
  bool split = false;
  bool energy = false;
  bool top1 = false;
};

Cells cells_of(const Verdict& verdict, const Run& run, Extras extras) {
  if (verdict.choice == nullptr)
    return {verdict.most_accurate ? "none in budget" : "none verified"};
  Cells cells{row_title(*verdict.choice) + (verdict.unsteady != nullptr ? " ?" : ""),
              format_ratio(verdict.speedup)};
  if (extras.split) {
    cells.insert(cells.end(), {format_ratio(verdict.type_gain), format_ratio(verdict.tensor_gain)});
  }
  cells.push_back(format_error(verdict.choice->get("rel_error")));
  if (extras.top1) {
    cells.push_back(format_points(scores_of(*verdict.choice, run).value_or(Scores{}).lost));
  }
  if (extras.energy) cells.push_back(format_ratio(verdict.energy_gain));
  const auto& roofline = verdict.roofline;
  cells.push_back(roofline ? fmt::format("{:7} {}/{}", name_of(roofline->bound),
                                         format_number(roofline->intensity, 2, 1),
                                         format_number(roofline->ridge, 2, 1))
                           : std::string(kNoFigure));
  if (const Row* tie = verdict.tied_with) {
    cells.push_back(tie->precision == verdict.choice->precision ? tie->kernel : tie->precision);
  }
  return cells;
}

std::string table(std::span<const Group> groups, const Run& run, Style style) {
  const UnitNames units = unit_names(run.device.backend);
  std::vector<Verdict> verdicts;
  Extras extras{.energy = run.idle_watts.has_value(), .top1 = !scored_rows(run).empty()};
  bool unreliable = false;
  for (const Group& group : groups) {
    verdicts.push_back(verdict_of(group, run));
    extras.split = extras.split || verdicts.back().type_gain.has_value();
    unreliable = unreliable || verdicts.back().unsteady != nullptr;
  }
  std::vector<Cells> rows;
  std::string title;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Row& first = groups[i].front();
    const bool again = title == case_title(first);
    title = case_title(first);
    Cells& cells = rows.emplace_back(Cells{again ? "" : title, size_title(first)});
    std::ranges::move(cells_of(verdicts[i], run, extras), std::back_inserter(cells));
  }
  std::vector<Column> columns{{"case", true}, {"size", true}, {"use", true}, {"speedup"}};
  std::string key = "speedup: over FP32, with the cast counted";
  if (extras.split) {
    columns.insert(columns.end(), {{"type"}, {std::string(units.tensor)}});
    key += fmt::format("; it is the gain from the type times that from {}", units.tensor_unit);
  }
  columns.push_back({"error"});
  if (extras.top1) {
    columns.push_back({"lost"});
    key += ". lost: points of top-1 accuracy";
  }
  if (extras.energy) {
    columns.push_back({"energy"});
    key += ". energy: FP32's joules over the choice's";
  }
  columns.insert(columns.end(), {{"bound", true}, {"tie", true}});
  key +=
      ". bound: with FLOP/byte and the ridge. tie: a format, or a kernel in the same one, that "
      "does as well.";

  std::string text = format_columns(columns, rows, 2, style);
  text += style.dim(wrap("", key));
  if (!unreliable) return text;
  return text + wrap("?: ",
                     "unreliable, since a row behind it has a wide spread or shared its cores with "
                     "other processes. Run it again on an idle machine.");
}

std::string sentences(std::span<const Group> groups, const Run& run, Style style) {
  std::string text;
  std::string title;
  for (const Group& group : groups) {
    if (case_title(group.front()) != title) {
      title = case_title(group.front());
      text += style.bold(title + '\n');
    }
    text +=
        advice_lines(fmt::format("  {:11} ", size_title(group.front()) + ':'), group, run, true);
  }
  return text;
}

/// A layer makes no predictions, so it is held to its error under either budget.
std::string terms(std::span<const Row> rows, const Run& run) {
  const auto by_top1 = [&](const Row& row) { return is_judged_by_top1(row, run); };
  const bool any = std::ranges::any_of(rows, by_top1);
  if (!any || std::ranges::all_of(rows, by_top1)) return budget_phrase(run, any);
  return fmt::format("{}; each layer {}", budget_phrase(run, true), budget_phrase(run, false));
}

}  // namespace

std::string format_verdicts(const Run& run, Style style) {
  const std::vector<Row> rows = kernel_rows(run.rows);
  if (rows.empty() || why_no_verdict(run)) return no_verdict_line(run);
  const std::string text =
      '\n' +
      style.bold(
          wrap("", fmt::format("Verdict, {}{}", run.goal == Goal::energy ? "by energy, " : "",
                               terms(rows, run)))) +
      cliff_lines(rows);
  const std::vector<Group> groups = groups_of(rows);
  if (groups.size() <= kMostSentences) return text + sentences(groups, run, style);

  // The last case is the whole MLP, if there is one. Its first and last sizes are spelled out.
  const auto first = std::ranges::find(groups, groups.back()[0].case_name,
                                       [](const Group& group) { return group[0].case_name; });
  std::vector<Group> ends{*first};
  if (first + 1 != groups.end()) ends.push_back(groups.back());
  return text + table(groups, run, style) + sentences(ends, run, style);
}

ScreenPart verdict_part(const CaseGroups& groups, const Run& run, Style style) {
  const Row& first = groups.front().front();
  const std::string title = fmt::format("Verdict{}, {}{}", subject_phrase(first),
                                        run.goal == Goal::energy ? "by energy, " : "",
                                        budget_phrase(run, is_judged_by_top1(first, run)));
  // Batches lie on a curve, and each of the user's shapes is a question of its own.
  const bool shapes = first.case_name == "gemm";
  const auto text_of = [&](std::size_t sizes) {
    const CaseGroups shown = evenly_spaced(groups, sizes);
    std::size_t width = 0;
    for (const Group& group : shown) width = std::max(width, size_title(group.front()).size());
    std::string text = '\n' + style.bold(wrap("", title));
    for (const Group& group : shown) {
      text += advice_lines(fmt::format("{:{}}", size_title(group.front()) + ':', width + 2), group,
                           run, false);
    }
    return text + (shapes ? more_line(sizes, groups.size(), "shape") : "");
  };
  ScreenPart part{{Priority::always, text_of(1)}};
  add_forms(part, Priority::high, shapes ? kSizesOnScreen : 2, text_of);
  part.push_back({Priority::medium, text_of(kSizesOnScreen)});
  if (shapes && groups.size() <= kScreenLines) {
    part.push_back({Priority::low, text_of(groups.size())});
  }
  return part;
}

std::string no_verdict_line(const Run& run) {
  const auto reason = why_no_verdict(run);
  return reason ? fmt::format("\nNo verdict: {}.\n", *reason) : "";
}

std::string shut_out_terms(const Row& row, const Verdict& verdict, std::span<const Row> group,
                           const Run& run) {
  const bool by_energy = verdict.goal == Goal::energy;
  const bool over_fp32 = (by_energy ? verdict.energy_gain : verdict.speedup).has_value();
  const Row& rival = over_fp32 ? *baseline_of(group) : *verdict.choice;
  const std::string gain =
      by_energy
          ? format_percent(100 * *total_joules(row) / *total_joules(rival)) + " of the energy of"
          : format_ratio(total_us(rival) / total_us(row)) + " as fast as";
  return fmt::format("{} {}, relative error {}{}", gain, over_fp32 ? "FP32" : "the choice",
                     format_excess_error(row.get("rel_error"), run.budget),
                     accuracy_phrase(row, run));
}

std::string shut_out_sentence(const Verdict& verdict, std::span<const Row> group, const Run& run) {
  std::vector<std::string> parts;
  parts.reserve(verdict.shut_out.size());
  for (const Row* row : verdict.shut_out) {
    parts.push_back(row_title(*row) + ": " + shut_out_terms(*row, verdict, group, run));
  }
  return parts.empty() ? "" : fmt::format("The budget shuts out {}.", fmt::join(parts, "; and "));
}

std::string format_excess_error(std::optional<double> error, double budget) {
  const std::string text = format_error(error);
  return error && text == format_error(budget) ? fmt::format("{:.3e}", *error) : text;
}

}  // namespace gemmscope
