#include "report/cases/profile.hpp"

#include <fmt/format.h>

#include <map>

#include "analysis/rows.hpp"
#include "report/document/figures.hpp"
#include "report/names.hpp"
#include "report/render/terminal.hpp"
#include "report/row_table.hpp"
#include "report/study/header.hpp"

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

RowColumns counter_columns(ByRow& launches) {
  const auto counter = [&](const char* heading, auto write) {
    return RowColumn(Column{.heading = heading, .width = 5}, [&launches, write](const Row& row) {
      return write(call_of(launches[row.name()]));
    });
  };
  const auto percent = [&](const char* heading, Figure Counters::* member) {
    return counter(heading,
                   [member](const Counters& call) { return format_percent(call.*member); });
  };
  return {
      {Column{"|"}, [](const Row&) { return "|"; }},
      percent("compute", &Counters::compute_pct),
      percent("memory", &Counters::memory_pct),
      percent("DRAM", &Counters::dram_pct),
      percent("tensor", &Counters::tensor_pct),
      percent("occupancy", &Counters::occupancy_pct),
      counter("conflicts", [](const Counters& call) { return count_text(call.bank_conflicts); }),
      counter("sectors", sectors_text)};
}

std::vector<Paragraph> launch_lines(std::span<const ProfiledLaunch> launches) {
  if (launches.empty()) return {headed("     ", "Nsight Compute saw no launch of it", Tone::dim)};
  std::vector<Paragraph> lines;
  for (const ProfiledLaunch& launch : launches) {
    const std::string time = to_plain(figure(launch.counters.time_us, Notation::time));
    lines.push_back(
        headed(fmt::format("{:>13} {:>4} registers  ", time, count_text(launch.registers)),
               quote(launch.kernel), Tone::dim));
  }
  return lines;
}

Section profile_section(std::span<const Row> group, const Run& run, ByRow& launches) {
  const RowColumns ours =
      name_columns() + RowColumns{time_column(), {"compute_sol_pct"}, {"memory_sol_pct"}};
  Table table = group_table(with_metrics(group, run), ours + counter_columns(launches), nullptr);
  for (std::size_t i = 0; i < group.size(); ++i) {
    if (is_timed(group[i])) table.rows[i].notes = launch_lines(launches[group[i].name()]);
  }
  const std::string left =
      fmt::format("{:>{}}", "with no profiler ", align(table).front().find('|'));
  return {fmt::format("{}, {}", case_title(group.front()), size_title(group.front())),
          {headed(left, "| Nsight Compute", Tone::dim), table}};
}

Blocks legend() {
  return {
      labelled("Ours",
               "Useful work over the peak: 2*M*N*K FLOPs over the unit's, and the least bytes that "
               "must move over the DRAM's.",
               Tone::dim),
      labelled("Nsight",
               "How busy the busiest part was, cycle by cycle, whether or not its work was useful. "
               "Its compute may be the load unit and its memory a cache, so a slow kernel can show "
               "90%. Set our compute beside tensor, and our memory beside DRAM.",
               Tone::dim),
      labelled(
          "Columns",
          "tensor: cycles with Tensor Cores active. occupancy: warps resident, of the most "
          "possible. conflicts: of shared memory banks. sectors: of 32 bytes, for each global "
          "load request; a coalesced warp takes 4 with 4-byte loads and 16 with 16-byte ones. "
          "Each launch is listed below its row with its time under the profiler, which weights "
          "its percentages and counts for nothing else.",
          Tone::dim)};
}

}  // namespace

std::string format_profile(const Run& run, std::span<const ProfiledLaunch> launches, Style style) {
  ByRow by_row;
  for (const ProfiledLaunch& launch : launches) by_row[launch.range].push_back(launch);
  Sections sections{{.blocks = {device_line(run)}, .continues = true}};
  for (const auto& group : groups_of(run.rows))
    sections.push_back(profile_section(group, run, by_row));
  sections.push_back({.blocks = legend()});
  return to_terminal(sections, style);
}

}  // namespace gemmscope
