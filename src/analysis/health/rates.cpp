#include "analysis/health/rates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

#include "analysis/fleet.hpp"
#include "analysis/gate/comparable.hpp"
#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "core/numeric/statistics.hpp"
#include "core/results/card_status.hpp"
#include "core/results/plugin_row.hpp"
#include "core/results/profilers.hpp"

namespace gemmscope {
namespace {

// A busy host was seen to lower a study's uploads by a quarter.
constexpr double kMostPipelineNoise = 0.28;

struct HealthyModel {
  std::string_view name;
  int sms;  ///< A MIG instance has fewer.
  double tensor_tflops;
  double fp32_tflops;
  double dram_gbps;
  // On the 16 lanes of PCIe 5 that all of these have.
  double download_gbps;
  double upload_gbps;  ///< On the slowest host. On the quickest it equals the download.
};

// As `gemmscope check --verbose` gives them, with cuBLAS 13.1.
constexpr std::array kHealthyModels{
    HealthyModel{"NVIDIA H100 80GB HBM3", 132, 910, 66.1, 3184, 54, 46},
    HealthyModel{"NVIDIA H200", 132, 887, 66.1, 4550, 54, 54},
};

const HealthyModel* healthy_model(const DeviceInfo& device) {
  const auto* model = std::ranges::find(kHealthyModels, device.name, &HealthyModel::name);
  return model != kHealthyModels.end() && model->sms == device.cores ? model : nullptr;
}

std::optional<Expectation> of_datasheet(double rate) {
  if (rate <= 0) return std::nullopt;
  return Expectation{Standard::datasheet, rate};
}

/// The best of these units. Two that share their hardware make up for a moment's stall in one.
double best_tflops(const Peaks& peaks, std::initializer_list<Unit> units, bool datasheet_only) {
  double best = 0;
  for (const auto& [unit, peak] : peaks.compute) {
    if (std::ranges::count(units, unit) == 0 || (datasheet_only && peak.measured)) continue;
    best = std::max(best, peak.tflops);
  }
  return best;
}

void add_ceiling_rates(std::vector<CardRate>& rates, const Run& run) {
  if (!run.ceilings) return;
  const HealthyModel* model = healthy_model(run.device);
  const auto add = [&](Resource resource, double measured, double HealthyModel::* healthy,
                       double datasheet) {
    rates.push_back({resource, Evidence::ceiling, std::string(name_of(resource)), measured,
                     model != nullptr ? Expectation{Standard::model, model->*healthy}
                                      : of_datasheet(run.peaks.measured ? 0 : datasheet)});
  };
  const auto add_units = [&](Resource resource, std::initializer_list<Unit> units, auto healthy) {
    add(resource, best_tflops(*run.ceilings, units, false), healthy,
        best_tflops(run.peaks, units, true));
  };
  add_units(Resource::tensor_cores, {Unit::tensor_fp16, Unit::tensor_bf16},
            &HealthyModel::tensor_tflops);
  add_units(Resource::cuda_cores, {Unit::fp32}, &HealthyModel::fp32_tflops);
  add(Resource::dram, run.ceilings->dram_gbps, &HealthyModel::dram_gbps, run.peaks.dram_gbps);
}

bool ran_alone(const Run& run) { return run.text_of(kCardKey).empty(); }

Resource resource_of(const Row& row, const Run& run) {
  const Resource unit = is_tensor(row.unit) ? Resource::tensor_cores : Resource::cuda_cores;
  if (is_check(row)) return unit;
  const std::optional<Roofline> roofline = measured_roofline(row, run);
  if (!roofline || has_unknown_unit(row)) return Resource::other;
  const Bound bound = roofline->bound;
  if (bound == Bound::compute || bound == Bound::tiles || bound == Bound::waves) return unit;
  return bound == Bound::memory ? Resource::dram : Resource::other;
}

void add_row_rates(std::vector<CardRate>& rates, const Run& run) {
  const std::string key = setup_key(run) + (ran_alone(run) ? "alone " : "together ");
  const bool sustained = run.text_of("timing_mode") == "sustained";
  for (const Row& row : run.rows) {
    // A pipeline's time is as much the host's as the card's.
    if (!is_timed(row) || !is_steady(row) || is_pipeline(row) || is_copy(row)) continue;
    rates.push_back({resource_of(row, run), sustained ? Evidence::load : Evidence::rows,
                     key + row.name(), 1 / row.time_us()});
  }
}

/// The largest chips do. Others often get fewer by design, as in a laptop.
bool needs_all_lanes(const DeviceInfo& gpu) {
  constexpr std::array<std::string_view, 4> kLargest{"sm_80", "sm_90", "sm_100", "sm_103"};
  return std::ranges::count(kLargest, gpu.instruction_set) > 0;
}

/// What the card's link should carry each way. 0 if that is not known.
double link_gbps(const Run& run) {
  constexpr std::array kLaneGbps{0.0, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
  const std::uint64_t generation = card_status(run, kPcieMaxGenerationKey).value_or(0);
  if (generation >= kLaneGbps.size()) return 0;
  const auto lanes =
      card_status(run, needs_all_lanes(run.device) ? kPcieMaxWidthKey : kPcieWidthKey);
  return kLaneGbps.at(generation) * static_cast<double>(lanes.value_or(0));
}

std::optional<Expectation> expected_copy(const Run& run, Evidence direction, double noise) {
  const HealthyModel* model = healthy_model(run.device);
  const double link = link_gbps(run);
  // A host with an older bus is no fault of the card's.
  if (model == nullptr || (link > 0 && link < model->download_gbps)) return of_datasheet(link);
  return Expectation{Standard::model,
                     direction == Evidence::upload ? model->upload_gbps : model->download_gbps,
                     noise};
}

/// The share by which the uploads of healthy siblings differ, if their hosts do.
double spread_of_hosts(const Run& run) {
  const HealthyModel* model = healthy_model(run.device);
  return model == nullptr ? 0 : 1 - (model->upload_gbps / model->download_gbps);
}

/// How far the quickest of these sorted times may be from that of an undisturbed copy: as far as
/// from the quickest quarter, unless the ten quickest agree more closely.
double noise_of(std::span<const double> times) {
  constexpr std::size_t kQuickest = 10;
  constexpr double kNoisePerGap = 8;  // A quarter of a check's samples are eight times as many.
  const auto gap_to = [&](std::size_t i) {
    return 1 - (times[0] / times[std::min(i, times.size() - 1)]);
  };
  return std::min(gap_to(times.size() / 4), kNoisePerGap * gap_to(kQuickest - 1));
}

/// By their quickest sample, since the host's other work can only slow a copy.
void add_copy_rates(std::vector<CardRate>& rates, const Run& run) {
  for (const Row& row : run.rows) {
    if (!is_copy(row) || !is_timed(row)) continue;
    std::vector<double> times;
    std::ranges::transform(row.samples, std::back_inserter(times), &Sample::device_us);
    std::ranges::sort(times);
    const bool up = row.kernel == name_of(Evidence::upload);
    const Evidence direction = up ? Evidence::upload : Evidence::download;
    const double noise = noise_of(times);
    // Not by the lanes that it has now, so that a card which lost some keeps its siblings.
    const std::string link =
        run.text_of(kPcieMaxGenerationKey) + 'x' + run.text_of(kPcieMaxWidthKey);
    rates.push_back({.resource = Resource::pcie,
                     .evidence = direction,
                     .key = row.name() + ' ' + link,
                     .value = row.least_bytes / times.front() * 1e-3,
                     .expected = expected_copy(run, direction, noise),
                     .noise = noise + (up ? spread_of_hosts(run) : 0)});
  }
}

/// In GB/s, those of a study that are from page-locked memory, and long enough.
std::vector<double> pipeline_uploads(const Run& run) {
  constexpr double kLeastBytes = 8e6;
  std::vector<double> uploads;
  for (const Row& row : run.rows) {
    if (!is_pipeline(row) || !is_timed(row)) continue;
    const double pixels = static_cast<double>(row.m) * static_cast<double>(row.k);
    const bool as_bytes = row.kernel == "bytes" || row.kernel == "graph";
    const double bytes = row.kernel == "pinned" ? sizeof(float) * pixels : pixels;
    const double us = row.get("h2d_us").value_or(0);
    if ((as_bytes || row.kernel == "pinned") && bytes >= kLeastBytes && us > 0) {
      uploads.push_back(bytes / us * 1e-3);
    }
  }
  return uploads;
}

/// By the quickest upload. A slow link slows them all alike, and a busy host scatters them.
void add_pipeline_rate(std::vector<CardRate>& rates, const Run& run) {
  // On healthy cards the quickest fell short by up to 4.5 times the scatter, of which the usual
  // tolerance takes up a part.
  constexpr double kNoisePerScatter = 4;
  constexpr std::size_t kFewestToScatter = 3;
  const std::vector<double> uploads = pipeline_uploads(run);
  if (uploads.empty()) return;
  const double quickest = std::ranges::max(uploads);
  const double scatter = uploads.size() < kFewestToScatter ? 1 : 1 - (median(uploads) / quickest);
  // Cards that upload at once share the host's memory, and may share a switch.
  const bool alone = ran_alone(run);
  rates.push_back(
      {.resource = Resource::pcie,
       .evidence = Evidence::upload,
       .key = alone ? "pipeline" : "pipelines together",
       .value = quickest,
       .expected = alone ? expected_copy(run, Evidence::upload, kMostPipelineNoise) : std::nullopt,
       .noise = std::clamp(kNoisePerScatter * scatter, spread_of_hosts(run), kMostPipelineNoise)});
}

}  // namespace

std::string_view name_of(Resource resource) {
  constexpr std::array kNames{"tensor_cores", "cuda_cores", "dram", "pcie", "other"};
  return kNames.at(static_cast<std::size_t>(resource));
}

std::string_view name_of(Evidence evidence) {
  constexpr std::array kNames{"ceiling", "rows", "load", "upload", "download"};
  return kNames.at(static_cast<std::size_t>(evidence));
}

std::string_view name_of(Standard standard) {
  constexpr std::array kNames{"model", "datasheet", "siblings"};
  return kNames.at(static_cast<std::size_t>(standard));
}

bool has_rates(const Run& run) {
  return !run.context.contains(kDryRunKey) && profiler_in(run.context) == nullptr;
}

std::vector<CardRate> card_rates(const Run& run) {
  std::vector<CardRate> rates;
  if (!has_rates(run)) return rates;
  add_ceiling_rates(rates, run);
  add_row_rates(rates, run);
  add_copy_rates(rates, run);
  add_pipeline_rate(rates, run);
  std::erase_if(rates, [](const CardRate& rate) { return !std::isnormal(rate.value); });
  return rates;
}

double usual_tolerance(Standard standard, Evidence evidence) {
  // A card that is held by a low power limit, as a T4 or an L4 is, stays far below its datasheet.
  if (standard == Standard::datasheet) return 0.5;
  // Healthy cards were seen within 3% of their model's figures, and a loss of 10% must show.
  if (standard == Standard::model) return 0.07;
  // At its power limit, a card runs as fast as its silicon and its temperature let it.
  if (evidence == Evidence::load) return 0.08;
  return evidence == Evidence::upload || evidence == Evidence::download ? 0.07 : 0.05;
}

std::string setup_key(const Run& run) {
  std::string key;
  for (const auto& [setting, value] : mode_of(run)) key += fmt::format("{}={}\n", setting, value);
  for (const char* setting :
       {"commit", "kernel_code", "cublas_version", "onednn_version", "tuned", "load_seconds"}) {
    key += run.text_of(setting) + '\n';
  }
  return key;
}

std::optional<std::uint64_t> card_status(const Run& run, const char* key) {
  const std::string text = run.text_of(key);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} ? std::optional(value) : std::nullopt;
}

}  // namespace gemmscope
