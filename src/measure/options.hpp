#pragma once

// What a study is asked to do.

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/device.hpp"
#include "core/problem.hpp"
#include "core/results/run.hpp"
#include "io/tensors/network.hpp"
#include "io/tensors/stl10.hpp"

namespace gemmscope {

/// How generated operands are filled. `uniform` is in [-1, 1].
enum class Fill : std::uint8_t { normal, uniform, ones, zeros };

std::string_view name_of(Fill fill);
/// Throws InputError, listing the known names, if there is no such fill.
Fill fill_named(std::string_view name);

/// How a pipeline row moves its data. Each adds one idea to the one before it.
enum class Transfer : std::uint8_t {
  pageable,  ///< FP32 images from ordinary memory.
  pinned,    ///< From page-locked memory.
  bytes,     ///< Pixels as bytes, which the device normalizes.
  graph,     ///< All with one launch.
  overlap,   ///< In chunks, each uploaded while the one before it is computed.
};

inline constexpr std::array kTransfers{Transfer::pageable, Transfer::pinned, Transfer::bytes,
                                       Transfer::graph, Transfer::overlap};

std::string_view name_of(Transfer transfer);

/// How rows are timed.
struct Timing {
  bool warm = false;               ///< One set of operands, left in the cache.
  bool sustained = false;          ///< No rests, and samples only once the clock has settled.
  bool back_to_back = false;       ///< On a GPU, a call may overlap its neighbours.
  bool dry_run = false;            ///< One sample of one call, which only shows that a row runs.
  std::optional<int> repetitions;  ///< Else 9, or as few as 3 where they would take over a second.
  bool interleave = true;          ///< Shuffle the repetitions of a problem's rows.
  std::optional<double> burst_seconds;  ///< Else 2 ms, or 100 ms if sustained. At least one call.
  std::optional<int> burst_calls;       ///< Overrides `burst_seconds`.
  double warmup_seconds = 0;            ///< Least time that each row runs before its first sample.

  [[nodiscard]] BurstMode mode(bool cold = false) const { return {cold, !back_to_back}; }
};

/// How formats of 8 bits or fewer get their scales, and how FP8 sums.
struct Quantizing {
  std::optional<ScaleBlock> scaling;    ///< Of W. Else each precision has its usual one.
  std::optional<double> percentile;  ///< X's scale covers this much of it, and else all.
  bool dynamic = false;              ///< Each row of X gets its scale at run time.
  bool fast_accum = false;
};

/// Stands for every precision in StudyOptions::precisions.
inline constexpr std::string_view kAllPrecisions = "all";

/// What every study takes.
struct StudyOptions {
  std::vector<std::string> precisions;  ///< Empty for the default ones.
  std::vector<std::string> kernels;     ///< Empty for all, with lessons on small problems only.
  std::string filter;                   ///< As --benchmark_filter.
  std::uint64_t seed = 1;
  Fill fill = Fill::normal;
  bool fp32_output = false;  ///< Bare GEMMs write FP32 in every precision.
  Timing timing;
  double budget = kDefaultBudget;
  std::optional<double> budget_top1;  ///< See Run.
  Goal goal = Goal::time;
  Prices prices;
  bool energy = false;        ///< Also measure each verified row's energy.
  double window_seconds = 2;  ///< Over which it is measured.
  /// If set, our kernels run their fastest configuration, and the winners are kept in this file.
  std::optional<std::filesystem::path> tune_cache;
  Quantizing quantizing;

  [[nodiscard]] bool wants(const Precision& precision) const;
  /// Those of `precisions` that are one precision's name.
  [[nodiscard]] std::vector<std::string> named_precisions() const;
};

/// The most images that the MLP is calibrated on.
inline constexpr std::int64_t kCalibrationImages = 256;

/// The most images that are classified in one call.
inline constexpr std::int64_t kScoringBatch = 512;

/// The MLP, whose study has the cases "layer1", "layer2", "mlp" and, on a GPU, "pipeline".
struct MlpOptions {
  std::vector<std::int64_t> batches;  ///< Empty for `default_batches`.
  std::int64_t features = kStl10Features;
  std::int64_t hidden = 8192;
  std::int64_t classes = kStl10Classes;
  float mean = 0;
  float std = 1;
  /// `features` bytes an image, repeated to fill a batch. Empty for seeded synthetic images.
  std::vector<std::uint8_t> pixels;
  std::string pixel_source;  ///< Where `pixels` came from, for the run's context.
  /// Hand back the logits. Needs one batch and one precision.
  bool keep_logits = false;
  /// As `pixels`, to calibrate on.
  std::vector<std::uint8_t> training_pixels;
  std::string training_source;
  /// Of the sizes above. Null for seeded weights.
  std::shared_ptr<const Network> network;
  std::string network_source;
  /// The class of each image of `pixels`, from 1. With a network, "mlp" rows are scored on them.
  std::vector<std::uint8_t> labels;

  [[nodiscard]] std::int64_t calibration_count() const;
  [[nodiscard]] bool is_scored() const { return network && !labels.empty(); }
  [[nodiscard]] std::int64_t scoring_batch() const;
};

}  // namespace gemmscope
