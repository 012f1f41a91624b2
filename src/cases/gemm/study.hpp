#pragma once

// A study in two steps: plan it, which finds all bad input, and then run it.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/errors.hpp"
#include "core/kernel.hpp"
#include "core/results/run.hpp"
#include "core/shape.hpp"
#include "measure/options.hpp"

namespace gemmscope {

/// The rows of one case and size in one precision, which share operands and run interleaved.
struct Trial {
  std::vector<Problem> layers;         ///< One GEMM, or the two of an MLP.
  std::vector<const Kernel*> kernels;  ///< One for each row, unless there are `transfers`.
  std::vector<Transfer> transfers;     ///< A pipeline's rows, which share the best of `kernels`.
  bool emulated = false;               ///< No kernel runs it, so a last row gives its errors alone.

  /// The last part of each row's name.
  [[nodiscard]] std::vector<std::string> row_titles() const;
};

/// The rows of one case and size.
struct Group {
  std::string case_name;
  std::string size;
  std::vector<Trial> trials;
  Refusal too_large;  ///< If set, its rows are skipped. It reads on from the group's name.

  /// As Row::group_name, for each of its rows.
  [[nodiscard]] std::string name() const { return case_name + '/' + size; }
};

struct Plan {
  StudyOptions options;
  std::optional<MlpOptions> mlp;
  std::vector<Group> groups;
  std::vector<const Kernel*> references;  ///< The vendors, whose fp32 checks every element.
  std::vector<Workload> workloads;        ///< For Run::workloads.

  /// CASE/SIZE/PRECISION/KERNEL of every row, in order.
  [[nodiscard]] std::vector<std::string> row_names() const;
  /// Whether any layer of any row is `such`.
  [[nodiscard]] bool has(const std::function<bool(const Problem&)>& such) const;
};

std::vector<std::int64_t> default_batches(Backend backend);

/// A bare GEMM with the scales that were asked for.
Problem problem_of(const Gemm& gemm, const Precision& precision, const Quantizing& quantizing);

/// An MLP whose first layer is `hidden`: bias and ReLU, then bias and FP32 logits, or FP64 in fp64.
std::vector<Problem> mlp_layers(const Shape& hidden, std::int64_t classes,
                                const Precision& precision, const Quantizing& quantizing = {});

/// These throw InputError for an unknown kernel or precision, a selection of nothing, or a problem
/// that does not fit in memory and is not one of several. `kernels` must outlive the plan.
Plan plan_mlp(MlpOptions mlp, const StudyOptions& options, Device& device,
              std::span<const Kernel> kernels = registered_kernels());
/// An item runs in the precision that it states, unless `options` names some.
Plan plan_workloads(std::span<const Workload> workloads, const StudyOptions& options,
                    Device& device, std::span<const Kernel> kernels = registered_kernels());
Plan plan_shapes(std::span<const Shape> shapes, const StudyOptions& options, Device& device,
                 std::span<const Kernel> kernels = registered_kernels());

/// Keeps a run's rows beyond the life of its process. Either of these may be empty.
struct Keeper {
  /// Sees the run before its first row, and again after each group.
  std::function<void(const Run& run)> checkpoint;
  /// The rows that an earlier process finished for the group CASE/SIZE, if any.
  std::function<std::vector<Row>(const std::string& name)> kept;
};

/// What a study tells its caller on the way. Any but `warning` may be empty.
struct Observer {
  /// The device, peaks and context are known; there are no results yet.
  std::function<void(const Run& run)> started;
  /// Work begins on group number `done`, from 0, which is called `name`.
  std::function<void(std::size_t done, std::size_t total, std::string_view name)> progress;
  std::function<void(std::span<const Row> group, const Run& run)> group_done;
  Warn warning = ignore_warning;
  /// With `keep_logits`: [batch, classes], from the fastest verified MLP row, or else an emulated
  /// one.
  std::function<void(std::span<const float> logits, const Row& row)> logits;
  Keeper keeper;
};

/// A run with no rows yet: the device, its ceilings and its idle power. The context has
/// "data_source", "seed", "fill", "timing_mode" and "cache_mode". Throws DeviceError.
Run begin_run(const Plan& plan, Device& device, const Warn& warn);

/// Verifies and times every row. After os::interrupted() it returns the groups that were finished.
/// Throws DeviceError.
Run run_study(const Plan& plan, Device& device, const Observer& observer = {});

}  // namespace gemmscope
