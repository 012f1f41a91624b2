#include "report/totals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/padding.hpp"
#include "report/names.hpp"
#include "report/quoting.hpp"
#include "report/text.hpp"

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

std::string shares_table(const Total& total, Style style) {
  std::vector<Cells> rows;
  double shown_us = 0;
  for (const Share& share : total.shares) {
    if (rows.size() == kMostShares || shown_us >= kEnough * total.time_us) break;
    shown_us += share.time_us();
    rows.push_back({format_percent(100 * share.time_us() / total.time_us), share.row->size,
                    fmt::format("{:.0f}", share.calls), format_time(share.row->time_us()),
                    row_title(*share.row), printable(share_title(share))});
  }
  return format_columns(
      {{"share"}, {"size", true}, {"calls"}, {"a call"}, {"fastest", true}, {"name", true}}, rows,
      2, style);
}

std::string padding_lines(const Run& run) {
  std::string text;
  std::size_t in_vain = 0;
  for (const Padding& padding : paddings_of(run)) {
    if (!padding.helps()) {
      ++in_vain;
      continue;
    }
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
    text += '\n' + style.bold(fmt::format("GEMM time of {}\n", printable(all.workload->title)));
    if (all.totals.empty()) {
      text += "None of its GEMMs was timed. --precision overrides the precisions that it states.\n";
      continue;
    }
    text += totals_table(all, style);
    const Total& lead = all.totals[all.lead];
    if (lead.shares.size() == 1) continue;
    text += fmt::format("Where it goes, {}:\n",
                        lead.precision == kAsListed ? "as listed" : "in " + lead.precision);
    text += shares_table(lead, style);
  }
  if (text.empty()) return text;
  return text +
         style.dim(wrap("",
                        "time: each GEMM's fastest verified kernel, times its calls. This is GEMM "
                        "time, not model time: it has no casts, attention or other layers. vendor: "
                        "with its kernels alone. speedup: over fp32. error: the greatest.")) +
         padding_lines(run);
}

}  // namespace gemmscope
