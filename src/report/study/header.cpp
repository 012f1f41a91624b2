#include "report/study/header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/document/figures.hpp"
#include "report/names.hpp"
#include "report/render/terminal.hpp"

namespace gemmscope {
namespace {

/// Images from a file do not show that --fill made the weights something other than normal.
bool has_unsaid_fill(const Run& run) {
  const std::string fill = run.value_of("fill").value_or("normal");
  return fill != "normal" && run.text_of("data_source") != "synthetic, " + fill;
}

std::string weights_text(const Run& run) {
  const auto& context = run.context;
  return fmt::format("{} (hidden size {}, {})", context.at("weights"), context.at("hidden"),
                     context.at("normalization"));
}

Texts scales_of(const Run& run) {
  Texts parts;
  if (run.value_of("scales").value_or("default") != "default") {
    parts.emplace_back("W by " + run.text_of("scales"));
  }
  if (const auto source = run.value_of("calibration_source")) {
    const std::string how = run.text_of("calibration");
    parts.emplace_back(
        fmt::format("X by {} of {}", how == "max" ? "the range" : "percentile " + how, *source));
  } else if (run.context.contains("calibration")) {
    parts.emplace_back("X by row, at run time");
  }
  return parts;
}

}  // namespace

Paragraph device_line(const Run& run) {
  return labelled("Device", device_title(run.device), Tone::bold);
}

/// Peaks that have one source share a line, which ends with that source.
Blocks peak_lines(const Peaks& peaks) {
  std::vector<std::string> lines;
  std::vector<std::string> sources;
  for (const auto& [unit, peak] : peaks.compute) {
    std::string source = peaks.measured || peak.measured ? "measured" : "datasheet";
    if (peak.mhz) source += fmt::format(", at {:.0f} MHz", *peak.mhz);
    const std::string rate = fmt::format("{} {}", name_of(unit), format_number(peak.tflops, 3, 3));
    if (sources.empty() || sources.back() != source) {
      sources.push_back(source);
      lines.push_back(rate);
    } else {
      lines.back() += ", " + rate;
    }
  }
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i] += " TFLOPS (" + sources[i] + ')';
  if (peaks.dram_gbps > 0) {
    lines.push_back(fmt::format("DRAM {} GB/s ({})", format_number(peaks.dram_gbps, 3, 1),
                                peaks.measured ? "measured" : "datasheet"));
  }
  Blocks blocks;
  for (const std::string& line : lines)
    blocks.emplace_back(labelled(blocks.empty() ? "Peaks" : "", line));
  return blocks;
}

Blocks setting_lines(const Run& run) {
  Blocks blocks;
  const auto add = [&](std::string_view name, const Text& text) {
    if (!text.empty()) blocks.emplace_back(labelled(name, text));
  };
  add("Data", run.text_of("data_source"));
  if (run.context.contains("weights")) {
    add("Weights", weights_text(run));
  } else if (has_unsaid_fill(run)) {
    add("Weights", run.text_of("fill"));
  }
  add("Scales", join(scales_of(run), "; "));
  add("Timing", run.text_of("timing_mode"));
  add("Cache", run.text_of("cache_mode"));
  add("Calls", spacing_title(run));
  return blocks;
}

Section full_header(const Run& run, const Paragraph& key) {
  Section section{.blocks = {device_line(run)}, .continues = true};
  section.add(peak_lines(run.peaks));
  section.add(setting_lines(run));
  if (run.idle_watts) {
    section.add(
        labelled("Idle", format_number(*run.idle_watts, 3, 1) + " W, which every energy includes"));
  } else if (const auto reason = run.value_of("no_energy")) {
    section.add(labelled("Energy", "left out: " + *reason));
  }
  section.add(key);
  return section;
}

std::string format_screen_header(const Run& run, Style style) {
  std::string data = run.text_of("data_source");
  if (has_unsaid_fill(run)) data += ", with weights filled with " + run.text_of("fill");
  Section section{.blocks = {one_line("Device  ", device_title(run.device), Tone::bold),
                             one_line("Data    ", data)},
                  .continues = true};
  if (run.context.contains("weights")) section.add(one_line("Weights ", weights_text(run)));
  // A solve is one long job, with no calls to space and no operands to rotate.
  if (const auto cache = run.value_of("cache_mode")) {
    const char* load =
        run.text_of("timing_mode") == "sustained" ? "under steady load" : "in bursts";
    section.add(
        one_line("Timing  ", fmt::format("{}, {}, {} cache", spacing_title(run), load, *cache)));
  }
  return to_terminal({section}, style);
}

std::string format_header(const Run& run, Style style) {
  const std::string key = fmt::format(
      "time: the median. compute, memory: speed of light, as shares of the peaks above. speedup: "
      "over the fastest fp32 row on {}; * marks the fastest. MSE: against the FP32 reference.",
      unit_names(run.device.backend).plain_unit);
  return to_terminal({full_header(run, labelled("Columns", key, Tone::dim))}, style);
}

}  // namespace gemmscope
