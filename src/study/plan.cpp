// Turns options into rows, and finds all that is wrong with them before anything is measured.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <regex>

#include "core/errors.hpp"
#include "study/candidate.hpp"
#include "study/emulate.hpp"
#include "study/footprint.hpp"
#include "study/reference.hpp"
#include "study/study.hpp"

namespace gemmscope {
namespace {

// Layer 1 at a batch of 256, which takes the slowest lesson some tens of milliseconds on a GPU.
constexpr double kMostLessonFlops = 1.2e11;

bool lists(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

constexpr std::string_view kEmulated = "emulated";

std::string title_of(const Kernel& kernel, const Trial& trial) {
  return kernel.name + (trial.layers.front().fast_accum ? "-fastacc" : "");
}

std::string row_name(const Group& group, const Trial& trial, std::string_view title) {
  return fmt::format("{}/{}/{}/{}", group.case_name, group.size,
                     trial.layers.front().precision->name, title);
}

/// Google Benchmark's filter: an extended regular expression, which a leading '-' negates.
class Filter {
 public:
  explicit Filter(const std::string& text) : negated_(text.starts_with('-')) {
    const std::string pattern = text.substr(negated_ ? 1 : 0);
    try {
      regex_.assign(pattern.empty() || pattern == "all" ? "." : pattern, std::regex::extended);
    } catch (const std::regex_error& error) {
      throw InputError(
          fmt::format("the filter '{}' is not a regular expression: {}", text, error.what()));
    }
  }

  /// A name may be written as the table has it, or as a result file does.
  [[nodiscard]] bool passes(const std::string& name) const {
    return negated_ !=
           (std::regex_search(name, regex_) || std::regex_search(name + "/manual_time", regex_));
  }

 private:
  bool negated_;
  std::regex regex_;
};

std::string why_absent(const std::string& name, std::span<const Kernel> kernels,
                       const DeviceInfo& device) {
  // A build without CUDA does not register these, but its user may have read of them.
  constexpr std::array<std::string_view, 8> kGpuKernels{"naive", "tiled", "simt",   "mma",
                                                        "wgmma", "fused", "cublas", "cublaslt"};
  const bool on_cpu = device.backend == Backend::cpu;
  if (std::ranges::count(kernels, name, &Kernel::name) > 0) {
    return on_cpu ? fmt::format("kernel '{}' needs a GPU", name)
                  : fmt::format("kernel '{}' does not run on {}", name, device.name);
  }
  if (on_cpu && std::ranges::count(kGpuKernels, name) > 0) {
    return fmt::format("kernel '{}' needs a GPU, and a build with CUDA", name);
  }
  return fmt::format("unknown kernel '{}'", name);
}

void check_kernel_names(const StudyOptions& options, std::span<const Kernel> kernels,
                        const DeviceInfo& device) {
  std::vector<std::string> here;
  for (const Kernel& kernel : kernels) {
    if (kernel.backend == device.backend) here.push_back(kernel.name);
  }
  for (const std::string& name : options.kernels) {
    if (lists(here, name)) continue;
    throw InputError(fmt::format("{}: choose from {}", why_absent(name, kernels, device),
                                 fmt::join(here, ", ")));
  }
}

class Planner {
 public:
  Planner(const StudyOptions& options, Device& device, std::span<const Kernel> kernels)
      : plan_{.options = options, .references = reference_kernels(kernels, device.info().backend)},
        device_(&device),
        filter_(options.filter) {
    check_kernel_names(options, kernels, device.info());
    for (const std::string& name : options.named_precisions()) precision_named(name);
    for (const Kernel& kernel : kernels) {
      if (kernel.backend != device.info().backend) continue;
      if (options.kernels.empty() || lists(options.kernels, kernel.name)) {
        kernels_.push_back(&kernel);
      }
    }
  }

  using LayersIn = std::function<std::vector<Problem>(const Precision&)>;

  void add(std::string case_name, std::string size, const LayersIn& layers_in) {
    Group group{.case_name = std::move(case_name), .size = std::move(size)};
    for (const Precision& precision : precisions()) {
      if (!plan_.options.wants(precision)) continue;
      Trial trial{.layers = layers_in(precision)};
      for (const Kernel* kernel : kernels_for(trial.layers)) {
        offered_ = true;
        if (!filter_.passes(row_name(group, trial, title_of(*kernel, trial)))) continue;
        runnable_ = runnable_ || lists(kernel->precisions, precision.name);
        trial.kernels.push_back(kernel);
      }
      if (is_emulated(trial.layers)) {
        offered_ = true;
        trial.emulated = filter_.passes(row_name(group, trial, kEmulated));
        runnable_ = runnable_ || trial.emulated;
      }
      if (!trial.kernels.empty() || trial.emulated) group.trials.push_back(std::move(trial));
    }
    keep(std::move(group));
  }

  /// Transfers cost the same in every precision, so one stands for all unless some are named.
  void add_pipeline(std::int64_t batch, const LayersIn& layers_in) {
    Group group{.case_name = "pipeline", .size = std::to_string(batch)};
    std::vector<std::string> wanted = plan_.options.named_precisions();
    if (wanted.empty()) {
      const bool has_bf16 = std::ranges::count(device_->info().units, Unit::tensor_bf16) > 0;
      wanted = {has_bf16 ? "bf16" : "fp16"};
    }
    for (const Precision& precision : precisions()) {
      if (!lists(wanted, precision.name)) continue;
      Trial trial{.layers = layers_in(precision)};
      trial.kernels = kernels_for(trial.layers);
      std::erase_if(trial.kernels, [&](const Kernel* kernel) {
        return !lists(kernel->precisions, precision.name);
      });
      if (trial.kernels.empty()) continue;
      for (const Transfer transfer : kTransfers) {
        if (!filter_.passes(row_name(group, trial, name_of(transfer)))) continue;
        trial.transfers.push_back(transfer);
        runnable_ = true;
      }
      if (!trial.transfers.empty()) group.trials.push_back(std::move(trial));
    }
    keep(std::move(group));
  }

  Plan finish(std::optional<MlpOptions> mlp) && {
    plan_.mlp = std::move(mlp);
    if (offered_ && plan_.groups.empty()) {
      throw InputError(fmt::format("the filter '{}' selects nothing", plan_.options.filter));
    }
    if (!runnable_) {
      const std::vector<std::string>& asked = plan_.options.precisions;
      throw InputError(
          fmt::format("nothing is selected: no chosen kernel on {} runs these problems{}{}",
                      device_->info().name, asked.empty() ? "" : " in ", fmt::join(asked, " or ")));
    }
    if (plan_.mlp) {
      // Operands are made for the largest batch, so one that the filter dropped must not count.
      std::erase_if(plan_.mlp->batches, [&](std::int64_t batch) {
        return std::ranges::none_of(plan_.groups, [&](const Group& group) {
          return group.trials.front().layers.front().m == batch;
        });
      });
    }
    check_memory(plan_, *device_);
    return std::move(plan_);
  }

 private:
  /// Unless it is there already or has no rows.
  void keep(Group group) {
    for (const Group& other : plan_.groups) {
      if (other.case_name == group.case_name && other.size == group.size) return;
    }
    if (!group.trials.empty()) plan_.groups.push_back(std::move(group));
  }

  [[nodiscard]] std::vector<const Kernel*> kernels_for(std::span<const Problem> layers) const {
    const bool small = layers.size() == 1 && layers.front().flops() <= kMostLessonFlops;
    std::vector<const Kernel*> fitting;
    std::vector<const Kernel*> able;
    for (const Kernel* kernel : kernels_) {
      if (layers.size() == 1 && !kernel->configs) continue;
      if (kernel->role == Role::lesson && !small && plan_.options.kernels.empty()) continue;
      fitting.push_back(kernel);
      if (lists(kernel->precisions, layers.front().precision->name)) able.push_back(kernel);
    }
    // A precision that was asked for by name does not vanish: its rows say why they are skipped.
    const bool unanswered = able.empty() && !is_emulated(layers);
    return unanswered && !plan_.options.precisions.empty() ? fitting : able;
  }

  /// Whoever names kernels asks about those.
  [[nodiscard]] bool is_emulated(std::span<const Problem> layers) const {
    return plan_.options.kernels.empty() && can_emulate(*layers.front().precision) &&
           std::ranges::all_of(kernels_, [&](const Kernel* kernel) {
             return refusal_of(*kernel, layers, device_->info()).has_value();
           });
  }

  Plan plan_;
  Device* device_;
  Filter filter_;
  std::vector<const Kernel*> kernels_;
  bool offered_ = false;   ///< There were rows before the filter.
  bool runnable_ = false;  ///< Some row's kernel has its precision.
};

void check_side(std::int64_t side, std::string_view what) {
  parse_size(std::to_string(side), what);
}

void check_mlp(const MlpOptions& mlp) {
  for (const std::int64_t batch : mlp.batches) check_side(batch, "a batch");
  check_side(mlp.features, "the number of features");
  check_side(mlp.hidden, "the hidden size");
  check_side(mlp.classes, "the number of classes");
  if (!std::isfinite(mlp.mean)) throw InputError("the mean must be a finite number");
  if (!std::isfinite(mlp.std) || mlp.std <= 0) {
    throw InputError(fmt::format("the standard deviation must be above 0, not {}", mlp.std));
  }
  if (!std::isfinite((1 + std::abs(mlp.mean)) / mlp.std)) {
    throw InputError("this mean and standard deviation take pixels beyond the range of FP32");
  }
  for (const std::int64_t bytes : {std::ssize(mlp.pixels), std::ssize(mlp.training_pixels)}) {
    if (bytes % mlp.features == 0) continue;
    throw InputError(fmt::format("{} bytes are not whole images of {}", bytes, mlp.features));
  }
}

void check_logits(const Plan& plan) {
  std::size_t trials = 0;
  for (const Group& group : plan.groups) {
    if (group.case_name == "mlp") trials += group.trials.size();
  }
  if (trials != 1) {
    throw InputError(
        trials == 0
            ? "--save-logits needs an mlp row, and none is selected"
            : "--save-logits needs one batch and one precision: give --batch and --precision");
  }
}

Scaling usual_scaling(const Precision& precision) {
  if (precision.weight == Type::i4) return Scaling::group;
  return precision.weight == Type::i8 ? Scaling::channel : Scaling::tensor;
}

Type widest_output(const Precision& precision) {
  return precision.output == Type::f64 ? Type::f64 : Type::f32;
}

/// Logits are FP32, unless they are int8's plain sums.
void add_gemm(Planner& planner, const char* case_name, const Shape& shape,
              const StudyOptions& options, bool logits = false) {
  planner.add(case_name, to_string(shape), [&](const Precision& precision) {
    Problem problem = problem_of(shape, precision, options.quantizing);
    if (options.fp32_output || (logits && problem.output != Type::i32)) {
      problem.output = widest_output(precision);
    }
    return std::vector{problem};
  });
}

}  // namespace

std::vector<std::string> Trial::row_titles() const {
  std::vector<std::string> titles;
  titles.reserve(std::max(transfers.size(), kernels.size()));
  for (const Transfer transfer : transfers) titles.emplace_back(name_of(transfer));
  if (!titles.empty()) return titles;
  for (const Kernel* kernel : kernels) titles.push_back(title_of(*kernel, *this));
  if (emulated) titles.emplace_back(kEmulated);
  return titles;
}

std::vector<std::string> Plan::row_names() const {
  std::vector<std::string> names;
  for (const Group& group : groups) {
    for (const Trial& trial : group.trials) {
      for (const std::string& title : trial.row_titles()) {
        names.push_back(row_name(group, trial, title));
      }
    }
  }
  return names;
}

bool Plan::has(const std::function<bool(const Problem&)>& such) const {
  return std::ranges::any_of(groups, [&](const Group& group) {
    return std::ranges::any_of(
        group.trials, [&](const Trial& trial) { return std::ranges::any_of(trial.layers, such); });
  });
}

std::vector<std::int64_t> default_batches(Backend backend) {
  if (backend == Backend::cpu) return {1, 16, 64, 128};
  return {1, 16, 64, 128, 256, 512, 1024, 4096};
}

Problem problem_of(const Shape& shape, const Precision& precision, const Quantizing& quantizing) {
  Problem problem{shape.m, shape.n, shape.k, &precision, precision.output};
  if (!precision.scales_w() || precision.block > 0) return problem;
  problem.scaling = quantizing.scaling.value_or(usual_scaling(precision));
  problem.row_scales = quantizing.dynamic && precision.scales_x();
  problem.fast_accum = quantizing.fast_accum && precision.unit == Unit::tensor_fp8;
  return problem;
}

std::vector<Problem> mlp_layers(const Shape& hidden, std::int64_t classes,
                                const Precision& precision, const Quantizing& quantizing) {
  Problem first = problem_of(hidden, precision, quantizing);
  first.epilogue = Epilogue::bias_relu;
  if (precision.scales_x()) first.output = Type::bf16;
  Problem second = problem_of({hidden.m, classes, hidden.n}, precision, quantizing);
  second.epilogue = Epilogue::bias;
  second.output = widest_output(precision);
  return {first, second};
}

Plan plan_mlp(MlpOptions mlp, const StudyOptions& options, Device& device,
              std::span<const Kernel> kernels) {
  // By default, one batch that is bound by latency, one near the ridge and one by throughput.
  const std::vector<std::int64_t> pipeline_batches =
      mlp.batches.empty() ? std::vector<std::int64_t>{1, 512, 4096} : mlp.batches;
  if (mlp.batches.empty()) mlp.batches = default_batches(device.info().backend);
  check_mlp(mlp);
  Planner planner(options, device, kernels);
  for (const std::int64_t batch : mlp.batches) {
    add_gemm(planner, "layer1", {batch, mlp.hidden, mlp.features}, options);
  }
  for (const std::int64_t batch : mlp.batches) {
    add_gemm(planner, "layer2", {batch, mlp.classes, mlp.hidden}, options, true);
  }
  const auto layers_at = [&](std::int64_t batch) {
    return [&, batch](const Precision& precision) {
      return mlp_layers({batch, mlp.hidden, mlp.features}, mlp.classes, precision,
                        options.quantizing);
    };
  };
  for (const std::int64_t batch : mlp.batches) {
    planner.add("mlp", std::to_string(batch), layers_at(batch));
  }
  if (device.link() != nullptr) {
    for (const std::int64_t batch : pipeline_batches) planner.add_pipeline(batch, layers_at(batch));
  }
  Plan plan = std::move(planner).finish(std::move(mlp));
  if (plan.mlp->keep_logits) check_logits(plan);
  return plan;
}

Plan plan_shapes(std::span<const Shape> shapes, const StudyOptions& options, Device& device,
                 std::span<const Kernel> kernels) {
  Planner planner(options, device, kernels);
  for (const Shape& shape : shapes) {
    for (const std::int64_t side : {shape.m, shape.n, shape.k}) check_side(side, "a side");
    add_gemm(planner, "gemm", shape, options);
  }
  return std::move(planner).finish(std::nullopt);
}

}  // namespace gemmscope
