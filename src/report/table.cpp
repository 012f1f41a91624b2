#include "report/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "core/results/plugin_row.hpp"
#include "report/cost.hpp"
#include "report/names.hpp"
#include "report/pipeline.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

/// Images from a file do not show that --fill made the weights something other than normal.
std::string fill_line(const Run& run) {
  const auto fill = run.context.find("fill");
  const auto data = run.context.find("data_source");
  if (fill == run.context.end() || fill->second == "normal") return {};
  if (data != run.context.end() && data->second == "synthetic, " + fill->second) return {};
  return field("Weights", fill->second);
}

std::string weights_text(const Run& run) {
  const auto& context = run.context;
  return fmt::format("{} (hidden size {}, {})", context.at("weights"), context.at("hidden"),
                     context.at("normalization"));
}

std::string weights_line(const Run& run) {
  return run.context.contains("weights") ? field("Weights", weights_text(run)) : fill_line(run);
}

std::string scales_line(const Run& run) {
  const auto& context = run.context;
  std::vector<std::string> parts;
  if (context.contains("scales") && context.at("scales") != "default") {
    parts.push_back("W by " + context.at("scales"));
  }
  if (context.contains("calibration_source")) {
    const std::string& how = context.at("calibration");
    parts.push_back(fmt::format("X by {} of {}", how == "max" ? "the range" : "percentile " + how,
                                context.at("calibration_source")));
  } else if (context.contains("calibration")) {
    parts.emplace_back("X by row, at run time");
  }
  return parts.empty() ? "" : field("Scales", fmt::format("{}", fmt::join(parts, "; ")));
}

std::string heading(const Row& row) {
  std::string text = fmt::format("{}, {}", case_title(row), size_title(row));
  if (row.case_name.starts_with("layer")) text += fmt::format(" ({})", row.size);
  return text;
}

Cells cells_of(const Row& row, const Run& run, const Row* baseline, bool is_fastest) {
  Cells cells{row.precision, row.kernel};
  if (row.status == Status::accuracy_only) {
    constexpr std::size_t kOfTime = 7;  // The columns from the unit to the speed-up.
    cells.insert(cells.end(), kOfTime, "");
    cells.push_back(format_error(row.get("mse")));
  }
  if (!is_timed(row)) return cells;
  const UnitNames units = unit_names(run.device.backend, row.unit);
  const Rates rates = rates_of(row, row.time_us(), run.peaks);
  const auto share = spread(row);
  const std::string_view unit = is_tensor(row.unit) ? units.tensor : units.plain;
  cells.insert(cells.end(),
               {std::string(has_unknown_unit(row) ? "?" : unit), format_time(row.time_us()),
                format_percent(share ? std::optional(100 * *share) : std::nullopt),
                format_number(rates.tflops, 3, 4), format_percent(rates.compute_sol_pct),
                format_percent(rates.memory_sol_pct),
                format_ratio(speedup(row, baseline)) + (is_fastest ? '*' : ' '),
                format_error(row.get("mse"))});
  return cells;
}

std::vector<std::string> kernel_lines(std::span<const Row> group, const Run& run, const Row* best) {
  const Row* baseline = baseline_of(group);
  std::vector<Cells> rows;
  for (const Row& row : group) rows.push_back(cells_of(row, run, baseline, &row == best));
  // The least widths keep the columns of all groups in line, though each is printed on its own.
  return align({{"type", true},
                {"kernel", true, 8},
                {"unit", true, 6},
                {"time", false, 8},
                {"spread"},
                {"TFLOPS"},
                {"compute"},
                {"memory"},
                {"speedup"},
                {"MSE", false, 7}},
               rows, 1);
}

/// What fits a line: a pipeline's label without its configuration, and of two calls the first,
/// which does nearly all of the work.
std::string short_label(const Row& row) {
  return row.label.substr(0, row.label.find(is_pipeline(row) ? ": " : " + "));
}

}  // namespace

std::string clock_note(std::span<const Row> group, const DeviceInfo& device) {
  std::set<double> clocks;
  std::set<std::string> reasons;
  for (const Row& row : group) {
    if (row.get("sm_mhz")) clocks.insert(*row.get("sm_mhz"));
    reasons.insert(row.throttle_reasons.begin(), row.throttle_reasons.end());
  }
  if (reasons.empty()) return {};
  std::string note = fmt::format("{}", fmt::join(reasons, ", "));
  if (!clocks.empty()) {
    // The driver also names a limit that acted too briefly to show in the clock.
    const double lowest = *clocks.begin();
    std::string_view course = "the lowest SM clock was";
    if (device.max_mhz) {
      course =
          lowest < std::round(*device.max_mhz) ? "the SM clock fell to" : "the SM clock held at";
    }
    note += fmt::format("; {} {:.0f} MHz", course, lowest);
  }
  return wrap("Throttled: ", note);
}

/// Peaks that have one source share a line, which ends with that source.
std::string format_peaks(const Peaks& peaks) {
  std::vector<std::string> lines;
  std::vector<std::string> sources;
  for (const auto& [unit, peak] : peaks.compute) {
    std::string source = peaks.measured || peak.measured ? "measured" : "datasheet";
    if (peak.mhz) source += fmt::format(", at {:.0f} MHz", *peak.mhz);
    const std::string figure =
        fmt::format("{} {}", name_of(unit), format_number(peak.tflops, 3, 3));
    if (sources.empty() || sources.back() != source) {
      sources.push_back(source);
      lines.push_back(figure);
    } else {
      lines.back() += ", " + figure;
    }
  }
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i] += " TFLOPS (" + sources[i] + ')';
  if (peaks.dram_gbps > 0) {
    lines.push_back(fmt::format("DRAM {} GB/s ({})", format_number(peaks.dram_gbps, 3, 1),
                                peaks.measured ? "measured" : "datasheet"));
  }
  std::string text;
  for (const std::string& line : lines) text += field(text.empty() ? "Peaks" : "", line);
  return text;
}

std::string format_screen_header(const Run& run, Style style) {
  const auto& context = run.context;
  const auto value = [&](const char* key) { return context.contains(key) ? context.at(key) : ""; };
  std::string text = style.bold(one_line("Device  ", device_title(run.device)));
  std::string data = value("data_source");
  if (!fill_line(run).empty()) data += ", with weights filled with " + value("fill");
  text += one_line("Data    ", data);
  if (context.contains("weights")) text += one_line("Weights ", weights_text(run));
  // A solve is one long job, with no calls to space and no operands to rotate.
  if (!context.contains("cache_mode")) return text;
  return text +
         one_line("Timing  ", fmt::format("{}, {}, {} cache", spacing_title(run),
                                          value("timing_mode") == "sustained" ? "under steady load"
                                                                              : "in bursts",
                                          value("cache_mode")));
}

std::string format_setting(const Run& run, Style style) {
  std::string text =
      style.bold(field("Device", device_title(run.device))) + format_peaks(run.peaks);
  for (const auto& [name, key] :
       {std::pair{"Data", "data_source"}, {"Timing", "timing_mode"}, {"Cache", "cache_mode"}}) {
    if (run.context.contains(key)) text += field(name, run.context.at(key));
    if (std::string_view(key) == "data_source") text += weights_line(run) + scales_line(run);
  }
  text += field("Calls", spacing_title(run));
  if (run.idle_watts) {
    text += field("Idle", format_number(*run.idle_watts, 3, 1) + " W, which every energy includes");
  } else if (run.context.contains("no_energy")) {
    text += field("Energy", "left out: " + run.context.at("no_energy"));
  }
  return text;
}

std::string format_header(const Run& run, Style style) {
  return format_setting(run, style) +
         style.dim(field(
             "Columns",
             fmt::format("time: the median. compute, memory: speed of light, as shares of the "
                         "peaks above. speedup: over the fastest fp32 row on {}; * marks the "
                         "fastest. MSE: against the FP32 reference.",
                         unit_names(run.device.backend).plain_unit)));
}

std::string untimed_line(const Row& row, const std::string& line, Style style) {
  if (row.status == Status::wrong) return style.bad(wrap(line + " WRONG: ", row.reason));
  if (row.status == Status::accuracy_only) return style.dim(wrap(line + "  ", "accuracy-only"));
  return style.dim(wrap(line + " skipped: ", row.reason));
}

std::string format_group(std::span<const Row> group, const Run& run, Style style) {
  if (group.empty()) return {};
  const Row* best = fastest(group, [](const Row&) { return true; });
  const std::vector<std::string> lines =
      is_pipeline(group.front()) ? pipeline_lines(group) : kernel_lines(group, run, best);
  const bool first_layer = group.front().case_name == "mlp";

  std::string text =
      '\n' + style.bold(wrap("", heading(group.front()))) +
      style.dim(wrap(lines.front() + "  ", first_layer ? "config of layer 1" : "config"));
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Row& row = group[i];
    const std::string& line = lines[i + 1];
    if (!is_timed(row)) {
      text += untimed_line(row, line, style);
    } else {
      const std::string whole = wrap(line + "  ", short_label(row));
      text += &row == best ? style.good(whole) : whole;
    }
  }
  return text + clock_note(group, run.device) + format_costs(group, run, style);
}

}  // namespace gemmscope
