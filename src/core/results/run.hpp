#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/device_info.hpp"
#include "core/numeric/precision.hpp"
#include "core/workload.hpp"

namespace gemmscope {

/// A row that is `accuracy_only` has errors from an emulation of its format, and no time.
enum class Status : std::uint8_t { ok, wrong, skipped, accuracy_only };

/// What a row's types did to the values that they were given, beyond rounding them.
struct RangeErrors {
  std::int64_t values = 0;       ///< All that were looked at.
  std::int64_t overflows = 0;    ///< Became infinite.
  std::int64_t saturations = 0;  ///< Were clipped to the end of a scaled type's range.
  std::int64_t flushes = 0;      ///< Were not zero, and became so.

  RangeErrors& operator+=(const RangeErrors& other);
};

/// One repetition: a burst of calls.
struct Sample {
  std::int64_t calls = 0;
  double device_us = 0;  ///< Per call.
  double host_us = 0;    ///< CPU time per call, as Google Benchmark counts it.
};

/// Device time of each step of one host-to-host inference. A step that it does without takes 0.
struct Steps {
  double h2d_us = 0;
  double cast_us = 0;
  double kernel_us = 0;
  double d2h_us = 0;
};

/// What a pipeline row knows besides its samples, whose times are the host's wall-clock ones.
struct Trip {
  Steps steps;
  double p50_us = 0;
  double p95_us = 0;
  double p99_us = 0;
  std::int64_t calls = 0;  ///< Behind the percentiles.
};

/// From the device's counter, under steady load. Idle power is included.
struct Energy {
  double joules = 0;  ///< Of one call.
  double watts = 0;
  std::optional<double> sampled_watts;  ///< The same from the power sensor.
  double meter_overhead = 0;            ///< The share by which reading them slowed the calls.
  std::optional<double> cast_joules;    ///< Of what Row::cast_us times.
};

/// A device under sustained load.
struct ThermalSample {
  double seconds = 0;  ///< Since the load began.
  double call_us = 0;
  std::optional<double> sm_mhz;
  std::optional<double> watts;
  std::optional<double> celsius;
};

struct Heat {
  double burst_us = 0;        ///< A call's time with rests, just before the load.
  std::vector<ThermalSample> trace;  ///< Until the clock settled.
};

/// How trained weights classify a whole test file.
struct Predictions {
  std::int64_t images = 0;
  std::int64_t correct = 0;
  std::int64_t agreeing = 0;  ///< With FP32's predictions.
  double logits_mse = 0;      ///< Against FP32's logits.
};

/// Device time of each phase of a training step, after Row::cast_us, and its memory.
struct StepPhases {
  double forward_us = 0;
  double backward_us = 0;  ///< The loss, and every gradient but that of layer 1's weights.
  std::optional<double> gradient_us;  ///< That one, unless it is fused with Adam.
  double adam_us = 0;
  double peak_bytes = 0;
};

/// How a linear system was solved.
struct Solution {
  std::int64_t iterations = 0;
  double backward_error = 0;
  std::optional<double> forward_error;     ///< If the true solution is known.
  std::optional<double> prediction_error;  ///< Of a Gaussian process.
  double prepare_us = 0;
  double factor_us = 0;
  double refine_us = 0;
  double extra_bytes = 0;  ///< Of device memory, besides A, B and X.
};

/// One row: a kernel on a problem.
struct Row {
  std::string case_name;  ///< "layer1", "layer2", "mlp", "pipeline", "gemm", "train" or "solve".
  std::string size;       ///< "512x8192x27648", or the batch for an MLP.
  std::string precision;
  std::string kernel;  ///< In a pipeline, the way that the data travels.
  bool vendor = false;

  Status status = Status::ok;
  std::string reason;  ///< Why it has no time.
  std::string label;   ///< The configuration that ran.
  Unit unit = Unit::fp32;

  std::int64_t m = 0;  ///< For an MLP, the shape of its first layer.
  std::int64_t n = 0;
  std::int64_t k = 0;
  double flops = 0;
  double least_bytes = 0;

  std::vector<Sample> samples;    ///< Empty unless the status is ok.
  std::optional<double> call_us;  ///< Host time to enqueue one call without a graph.
  std::optional<double> cast_us;  ///< Device time to convert X from FP32; not in the samples.
  std::optional<Trip> trip;
  std::optional<Energy> energy;
  std::optional<Heat> heat;
  std::optional<double> sm_mhz;
  std::vector<std::string> throttle_reasons;

  std::optional<double> mse;            ///< Against the FP32 reference on the original operands.
  std::optional<double> rel_error;      ///< Against FP64 on the original operands.
  std::optional<double> kernel_error;   ///< Against FP64 on the operands as rounded.
  std::optional<double> max_abs_error;  ///< Of the worst element, against the same as `mse`.
  std::optional<double> prune_error;    ///< The `rel_error` of pruning alone.
  std::optional<RangeErrors> losses;
  std::optional<Predictions> predictions;
  std::optional<StepPhases> phases;
  std::optional<Solution> solution;

  [[nodiscard]] std::string group_name() const { return case_name + '/' + size; }
  /// CASE/SIZE/PRECISION/KERNEL.
  [[nodiscard]] std::string name() const;
  /// The row's figure: the median device time of a call. Needs samples.
  [[nodiscard]] double time_us() const;
};

inline constexpr double kDefaultBudget = 1e-2;

/// What a verdict ranks by.
enum class Goal : std::uint8_t { time, energy };

std::string_view name_of(Goal goal);

/// The user's, in any one currency.
struct Prices {
  std::optional<double> per_hour;
  std::optional<double> per_kwh;
  std::optional<double> grid_gco2;  ///< Grams a kWh.
  double pue = 1;                   ///< The facility's energy over the device's.
};

// In Run::context: the run stopped before its end; the date of the run that this one went on with;
// how many other processes were seen on the device.
inline constexpr const char* kIncompleteKey = "incomplete";
inline constexpr const char* kResumedKey = "resumed";
inline constexpr const char* kSharedKey = "other_processes";

// In Run::context: whether a call could overlap its neighbours. A file without the key is
// back-to-back, unless it is a CPU's, whose calls never overlap.
inline constexpr const char* kSpacingKey = "call_spacing";
inline constexpr const char* kSpaced = "spaced";
inline constexpr const char* kBackToBack = "back-to-back";

/// In Run::context, as "true": each row was timed over one call, so its time decides nothing.
inline constexpr const char* kDryRunKey = "dry_run";

/// What was measured, and where. Analysis and reports read nothing else.
struct Run {
  DeviceInfo device;
  Peaks peaks;                    ///< The datasheet's, or the ceilings where there is none.
  std::optional<Peaks> ceilings;  ///< As measured in this run.
  /// By result-file key: date, commit, data source, seed, fill, timing mode, environment.
  std::map<std::string, std::string> context;
  double budget = kDefaultBudget;  ///< The greatest `rel_error` that a verdict accepts.
  /// If set, it accepts a row with predictions by the points of top-1 accuracy that it loses.
  std::optional<double> budget_top1;
  Goal goal = Goal::time;
  Prices prices;
  std::optional<double> idle_watts;  ///< Set if rows have their energy measured.
  std::vector<Row> rows;
  std::vector<Workload> workloads;  ///< The lists that rows came from, with distinct titles.
  std::vector<Row> padded;       ///< A few GEMMs again, and their padded twins.
};

}  // namespace gemmscope
