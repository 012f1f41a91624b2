#include "report/totals.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "analysis/padding.hpp"
#include "report/cost.hpp"
#include "report/names.hpp"
#include "report/text.hpp"
#include "report/verdict.hpp"

namespace gemmscope {
namespace {

constexpr std::size_t kMostShares = 8;
/// The list of shares ends once it has explained this much.
constexpr double kEnough = 0.9;

std::string totals_table(const Totals& all, Style style) {
  std::vector<Cells> rows;
  for (const Total& total : all.totals) {
    const std::size_t timed = total.shares.size();
    rows.push_back({total.precision,
                    total.left_out() > 0 ? fmt::format("{} of {}", timed, timed + total.left_out())
                                         : std::to_string(timed),
                    format_time(total.time_us),
                    total.vendor_us ? format_time(*total.vendor_us) : std::string(kNoFigure),
                    format_number(total.flops / total.time_us * 1e-6, 3, 4),
                    format_ratio(total.speedup), format_error(total.rel_error)});
  }
  return format_columns(
      {{"precision", true}, {"GEMMs"}, {"time"}, {"vendor"}, {"TFLOPS"}, {"speedup"}, {"error"}},
      rows, 2, style);
}

std::string shares_table(const Total& total, std::size_t most, const Run& run, Style style) {
  std::vector<Cells> rows;
  bool unaligned = false;
  double shown_us = 0;
  for (const Share& share : total.shares) {
    if (rows.size() == most || shown_us >= kEnough * total.time_us) break;
    shown_us += share.time_us();
    const auto roofline = why_no_verdict(run) ? std::nullopt : measured_roofline(*share.row, run);
    unaligned = unaligned || (roofline && roofline->bound == Bound::alignment);
    rows.push_back({format_percent(100 * share.time_us() / total.time_us), share.row->size,
                    fmt::format("{:.0f}", share.calls), format_time(share.row->time_us()),
                    row_title(*share.row),
                    std::string(roofline ? name_of(roofline->bound) : kNoFigure),
                    share_title(share)});
  }
  return fmt::format("Where it goes, {}:\n",
                     total.precision == kAsListed ? "as listed" : "in " + total.precision) +
         format_fitted({{"share"},
                        {"size", true},
                        {"calls"},
                        {"a call"},
                        {"fastest", true},
                        {"bound", true},
                        {"name", true}},
                       rows, style) +
         (unaligned ? style.dim("alignment: slow because rows of X, W or Y are not multiples of 16 "
                                "bytes.\n")
                    : "");
}

std::string shut_out_totals(const Totals& all, double budget) {
  const Total& lead = all.totals[all.lead];
  std::vector<std::string> parts;
  for (const std::size_t place : all.shut_out) {
    const Total& total = all.totals[place];
    std::string gain = fmt::format(
        "{} as fast as {}", format_ratio(total.speedup.value_or(lead.time_us / total.time_us)),
        total.speedup ? "FP32" : lead.precision);
    if (all.goal == Goal::energy) gain = format_joules(*total.joules) + " a pass";
    parts.push_back(fmt::format("{}: {}, relative error {}", total.precision, gain,
                                format_excess_error(total.rel_error, budget)));
  }
  if (parts.empty()) return {};
  return wrap("", fmt::format("The budget shuts out {}.", fmt::join(parts, "; and ")));
}

std::string workload_advice(const Totals& all, const Run& run) {
  const Total& lead = all.totals[all.lead];
  std::string text = "Use " + lead.precision;
  if (lead.precision == kAsListed) {
    text = "As listed";
  } else if (lead.rel_error > run.budget) {
    text = fmt::format("Nothing meets the budget of {}. In {}", run.budget, lead.precision);
  }
  text += ": " + format_time(lead.time_us);
  if (lead.joules) text += " and " + format_joules(*lead.joules);
  text += " a pass";
  if (lead.left_out() > 0) text += fmt::format(" without {}", counted(lead.left_out(), "GEMM"));
  if (lead.speedup && lead.precision != "fp32") {
    text += fmt::format(", {} as fast as FP32", format_ratio(lead.speedup));
  }
  text += fmt::format(", relative error {}.", format_error(lead.rel_error));
  text += cost_sentence(lead.cost, fmt::format("inferences ({} a pass)", all.inferences));
  return wrap("", text) + shut_out_totals(all, run.budget);
}

/// How much is said of a workload besides the advice.
struct Extent {
  bool precisions = false;
  std::size_t shares = 0;
};

std::string workload_lines(const Totals& all, Extent extent, const Run& run, Style style) {
  std::string text = '\n' + style.bold(one_line("GEMM time of ", all.workload->title));
  if (all.totals.empty()) {
    return text +
           "None of its GEMMs was timed. --precision overrides the precisions that it states.\n";
  }
  if (extent.precisions) text += totals_table(all, style);
  const Total& lead = all.totals[all.lead];
  if (extent.shares > 0 && lead.shares.size() > 1) {
    text += shares_table(lead, extent.shares, run, style);
  }
  return why_no_verdict(run) ? text : text + workload_advice(all, run);
}

std::string totals_key(Style style) {
  return style.dim(wrap("",
                        "time: each GEMM's fastest verified kernel, times its calls. This is GEMM "
                        "time, not model time: it has no casts, attention or other layers. vendor: "
                        "with its kernels alone. speedup: over fp32. error: the greatest."));
}

/// The `most` greatest gains, and how often there was none.
std::string padding_lines(const Run& run, std::size_t most) {
  if (why_no_verdict(run)) return {};
  std::string text;
  std::size_t in_vain = 0;
  for (const Padding& padding : paddings_of(run)) {
    if (!padding.helps()) {
      ++in_vain;
      continue;
    }
    if (count_lines(text) >= most) continue;
    text += wrap(
        "Padding: ",
        fmt::format("{} as {} is {} as fast in {}: {} against {}.", padding.row->size,
                    padding.padded->size, format_ratio(padding.speedup()), padding.row->precision,
                    format_time(padding.padded->time_us()), format_time(padding.row->time_us())));
  }
  if (in_vain == 0) return text;
  return text + fmt::format("Padding: no clear gain on {} {}GEMM{} that it was tried on.\n",
                            in_vain, text.empty() ? "" : "other ", in_vain == 1 ? "" : "s");
}

}  // namespace

std::string share_title(const Share& share) {
  const std::string& name = share.item->name;
  if (name.empty() || share.items == 1) return name;
  return fmt::format("{} and {} more", name, share.items - 1);
}

std::string format_totals(const Run& run, Style style) {
  std::string text;
  for (const Totals& all : totals_of(run)) {
    text += workload_lines(all, {.precisions = true, .shares = kMostShares}, run, style);
  }
  return text.empty() ? text : text + totals_key(style) + padding_lines(run, run.padded.size());
}

ScreenPart totals_part(const Run& run, Style style) {
  const std::vector<Totals> workloads = totals_of(run);
  if (workloads.empty()) return {};
  const auto text_of = [&](std::size_t shown, Extent extent) {
    std::string text;
    for (const Totals& all : std::span(workloads).first(shown)) {
      text += workload_lines(all, extent, run, style);
    }
    return text + more_line(shown, workloads.size(), "workload") + '\n' +
           (extent.precisions
                ? totals_key(style)
                : style.dim("This is GEMM time, not model time: it has no casts, attention or "
                            "other layers.\n")) +
           padding_lines(run, 2);
  };
  ScreenPart part{{Priority::always, text_of(1, {})}};
  add_forms(part, Priority::high, workloads.size(),
            [&](std::size_t shown) { return text_of(shown, {}); });
  for (const Extent extent : {Extent{false, 1}, {false, 3}, {true, 3}, {true, 5}}) {
    part.push_back(
        {extent.precisions ? Priority::low : Priority::medium, text_of(workloads.size(), extent)});
  }
  return part;
}

}  // namespace gemmscope
