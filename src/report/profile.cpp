#include "report/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "report/names.hpp"
#include "report/quoting.hpp"
#include "report/table.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

using ByRow = std::map<std::string, std::vector<ProfiledLaunch>>;

std::string count_text(std::optional<double> count) {
  if (!count) return std::string(kNoFigure);
  if (*count < 1e4) return fmt::format("{:.0f}", *count);
  if (*count < 999.5e3) return format_number(*count / 1e3, 3, 1) + 'k';
  if (*count < 999.5e6) return format_number(*count / 1e6, 3, 2) + 'M';
  return format_number(*count / 1e9, 3, 2) + 'G';
}

std::string sectors_text(const Counters& call) {
  if (!call.load_sectors || call.load_requests.value_or(0) == 0) return std::string(kNoFigure);
  return fmt::format("{:.1f}", *call.load_sectors / call.load_requests.value());
}

Cells cells_of(const Row& row, const Peaks& peaks, std::span<const ProfiledLaunch> launches) {
  if (!is_timed(row)) return {row.precision, row.kernel};
  const Rates rates = rates_of(row, row.time_us(), peaks);
  const Counters call = call_of(launches);
  return {row.precision,
          row.kernel,
          format_time(row.time_us()),
          format_percent(rates.compute_sol_pct),
          format_percent(rates.memory_sol_pct),
          "|",
          format_percent(call.compute_pct),
          format_percent(call.memory_pct),
          format_percent(call.dram_pct),
          format_percent(call.tensor_pct),
          format_percent(call.occupancy_pct),
          count_text(call.bank_conflicts),
          sectors_text(call)};
}

std::string launch_lines(std::span<const ProfiledLaunch> launches) {
  if (launches.empty()) return "     Nsight Compute saw no launch of it\n";
  std::string text;
  for (const ProfiledLaunch& launch : launches) {
    const auto time = launch.counters.time_us;
    text += wrap(fmt::format("{:>13} {:>4} registers  ", time ? format_time(*time) : kNoFigure,
                             count_text(launch.registers)),
                 printable(launch.kernel));
  }
  return text;
}

std::string group_text(std::span<const Row> group, const Run& run, ByRow& launches, Style style) {
  std::vector<Cells> rows;
  for (const Row& row : group) rows.push_back(cells_of(row, run.peaks, launches[row.name()]));
  const std::vector<std::string> lines = align({{"type", true},
                                                {"kernel", true, 8},
                                                {"time", false, 8},
                                                {"compute"},
                                                {"memory"},
                                                {"|"},
                                                {"compute"},
                                                {"memory"},
                                                {"DRAM", false, 5},
                                                {"tensor"},
                                                {"occupancy"},
                                                {"conflicts"},
                                                {"sectors"}},
                                               rows, 1);
  const std::string title =
      fmt::format("{}, {}", case_title(group.front()), size_title(group.front()));
  std::string text = '\n' + style.bold(wrap("", title)) +
                     style.dim(fmt::format("{:>{}}| Nsight Compute\n{}\n", "with no profiler ",
                                           lines.front().find('|'), lines.front()));
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Row& row = group[i];
    const std::string& line = lines[i + 1];
    if (!is_timed(row)) {
      text += untimed_line(row, line, style);
    } else {
      text += line + '\n' + style.dim(launch_lines(launches[row.name()]));
    }
  }
  return text;
}

std::string legend() {
  return field("Ours",
               "Useful work over the peak: 2*M*N*K FLOPs over the unit's, and the least bytes that "
               "must move over the DRAM's.") +
         field("Nsight",
               "How busy the busiest part was, cycle by cycle, whether or not its work was useful. "
               "Its compute may be the load unit and its memory a cache, so a slow kernel can show "
               "90%. Set our compute beside tensor, and our memory beside DRAM.") +
         field(
             "Columns",
             "tensor: cycles with Tensor Cores active. occupancy: warps resident, of the most "
             "possible. conflicts: of shared memory banks. sectors: of 32 bytes, for each global "
             "load request; a coalesced warp takes 4 with 4-byte loads and 16 with 16-byte ones. "
             "Each launch is listed below its row with its time under the profiler, which weights "
             "its percentages and counts for nothing else.");
}

}  // namespace

std::string format_profile(const Run& run, std::span<const ProfiledLaunch> launches, Style style) {
  ByRow by_row;
  for (const ProfiledLaunch& launch : launches) by_row[launch.range].push_back(launch);
  std::string text = style.bold(field("Device", device_title(run.device)));
  for (const auto& group : groups_of(run.rows)) text += group_text(group, run, by_row, style);
  return text + '\n' + style.dim(legend());
}

}  // namespace gemmscope
