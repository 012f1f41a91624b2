#include "report/verdict.hpp"

#include <fmt/format.h>

#include "analysis/rows.hpp"
#include "analysis/verdict.hpp"
#include "report/names.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

std::string choice_sentence(const Verdict& verdict, const UnitNames& units) {
  const Result& choice = *verdict.choice;
  std::string text = "use " + row_title(choice);
  if (verdict.tied_with != nullptr) text += " (a tie with " + row_title(*verdict.tied_with) + ')';
  text += ": ";
  if (choice.precision == "fp32" && !is_tensor(choice.unit)) {
    text += fmt::format("the fastest choice is on {}, ", units.plain_unit);
  } else if (verdict.speedup) {
    text += format_ratio(verdict.speedup) + " as fast as FP32";
    text += choice.cast_us ? " with its cast, " : ", ";
  }
  return text + "relative error " + format_error(choice.rel_error) + '.';
}

std::string advice(const Verdict& verdict, const UnitNames& units) {
  if (verdict.most_accurate == nullptr) return "no row was verified.";
  if (verdict.choice == nullptr) {
    return fmt::format("nothing meets the budget. The least error is {}, from {}.",
                       format_error(verdict.most_accurate->rel_error),
                       row_title(*verdict.most_accurate));
  }
  std::string text = choice_sentence(verdict, units);
  if (const auto& roofline = verdict.roofline) {
    text +=
        fmt::format(" Bound by {} ({} FLOP/byte; ridge {}).", name_of(roofline->bound),
                    format_number(roofline->intensity, 2, 2), format_number(roofline->ridge, 2, 2));
  }
  if (verdict.type_gain && is_tensor(verdict.choice->unit)) {
    text += fmt::format(" The type gives {}, {} {}.", format_ratio(verdict.type_gain),
                        units.tensor_unit, format_ratio(verdict.tensor_gain));
  } else if (verdict.type_gain) {
    text += " The type gives all of the gain.";
  }
  return text;
}

std::string cliff_sentence(const Cliff& cliff) {
  const double ratio = cliff.larger->time_us() / cliff.smaller->time_us();
  return fmt::format("{}, {} is {} as {} at {} as at {}.", case_title(*cliff.larger),
                     row_title(*cliff.larger), format_ratio(ratio > 1 ? ratio : 1 / ratio),
                     ratio > 1 ? "slow" : "fast", size_title(*cliff.larger),
                     size_title(*cliff.smaller));
}

}  // namespace

std::string format_verdicts(const Run& run, Style style) {
  std::string text =
      '\n' + style.bold(fmt::format("Verdict, within a relative error of {}\n", run.budget));
  for (const Cliff& cliff : cliffs_of(run.results)) text += wrap("Cliff: ", cliff_sentence(cliff));

  const UnitNames units = unit_names(run.device.backend);
  std::string title;
  for (const std::vector<Result>& group : groups_of(run.results)) {
    if (case_title(group.front()) != title) {
      title = case_title(group.front());
      text += style.bold(title + '\n');
    }
    text += wrap(fmt::format("  {:11} ", size_title(group.front()) + ':'),
                 advice(verdict_of(group, run.peaks, run.budget), units));
  }
  return text;
}

}  // namespace gemmscope
