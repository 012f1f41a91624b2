#include "cases/train/case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "os/os.hpp"
#include "measure/session.hpp"
#include "cases/gemm/plan.hpp"

namespace gemmscope {
namespace {

/// A CPU takes about a second for a step at full size.
constexpr std::int64_t kHiddenOnCpu = 512;

std::string row_name(const StepTrial& trial, const Method& method) {
  return fmt::format("train/{}/{}/{}", trial.shape.batch, trial.precision->name, method.name);
}

std::vector<Method> methods_for(const Precision& precision, std::vector<Method> methods,
                                const StudyOptions& options) {
  std::erase_if(methods, [&](const Method& method) {
    return options.kernels.empty() ? method.gemms->role == Role::lesson
                                   : std::ranges::count(options.kernels, method.name) == 0;
  });
  std::vector<Method> able = methods;
  std::erase_if(able, [&](const Method& method) {
    return std::ranges::count(method.gemms->precisions, precision.name) == 0 ||
           (method.fused && working_type(precision) == Type::f32);
  });
  // A precision that was asked for by name does not vanish: its rows say why they are skipped.
  const bool named = std::ranges::count(options.precisions, precision.name) > 0;
  return able.empty() && named ? methods : able;
}

/// The weights, and the largest batch so far with its hidden layer. A smaller one is its start.
class Supply {
 public:
  Supply(const StepPlan& plan, Device& device) : plan_(&plan), device_(&device) {}

  StepReference reference_for(const StepShape& shape) {
    const std::uint64_t seed = plan_->study.options.seed;
    if (!hidden_ || inputs_.x.rows() < shape.batch) {
      hidden_.reset();
      inputs_.x = {};
      // Bytes at random, normalized to a mean of 0 and a deviation of 1.
      const MlpOptions images{
          .features = shape.features, .hidden = 1, .classes = 1, .mean = 0.5F, .std = 0.29F};
      inputs_.x = mlp_inputs(*device_, images, shape.batch, Fill::normal, seed).x;
      if (inputs_.layers.empty()) inputs_.layers = make_layers(shape, seed);
      const Problem layer = mlp_layers({shape.batch, shape.hidden, shape.features}, shape.classes,
                                       precision_named("fp32"))[0];
      hidden_.emplace(*device_, plan_->study.references, std::span(&layer, 1), inputs_,
                      Rounding::none);
    }
    return {*device_, inputs_, hidden_->fp32(), shape, labels_for(shape, seed, 0)};
  }

 private:
  [[nodiscard]] std::vector<Layer> make_layers(const StepShape& shape, std::uint64_t seed) const {
    const MlpOptions mlp{
        .features = shape.features, .hidden = shape.hidden, .classes = shape.classes};
    return mlp_inputs(*device_, mlp, 1, Fill::normal, seed).layers;
  }

  const StepPlan* plan_;
  Device* device_;
  Inputs inputs_;
  std::optional<Reference> hidden_;
};

std::vector<Row> run_group(Lab& lab, std::span<const StepTrial> trials, Supply& supply) {
  const DeviceInfo& device = lab.device->info();
  std::optional<StepReference> reference;
  std::vector<Row> results;
  for (const StepTrial& trial : trials) {
    std::vector<Row> rows = blank_rows(trial, device);
    // Known at once, before the host is asked for as much.
    const bool may_fit = step_bytes(trial.shape, *trial.precision, {false, false}) <=
                         static_cast<double>(device.memory_bytes);
    try {
      if (may_fit && !os::interrupted() && std::ranges::count(rows, "", &Row::reason) > 0) {
        if (!reference) reference = supply.reference_for(trial.shape);
        run_step_trial(lab, trial, *reference, rows);
      }
    } catch (const OutOfMemory&) {
      skip_for_memory(trial, rows, device);
    }
    if (!may_fit) skip_for_memory(trial, rows, device);
    results.insert(results.end(), rows.begin(), rows.end());
  }
  return results;
}

}  // namespace

std::vector<std::string> StepPlan::row_names() const {
  std::vector<std::string> names;
  for (const std::vector<StepTrial>& group : groups) {
    for (const StepTrial& trial : group) {
      for (const Method& method : trial.methods) names.push_back(row_name(trial, method));
    }
  }
  return names;
}

StepPlan plan_steps(StepSizes sizes, const StudyOptions& options, Device& device,
                    const StepOps& ops, std::span<const Kernel> kernels) {
  const Planner checks_kernel_names(options, device, kernels);
  for (const std::string& name : options.named_precisions()) step_precision(name);
  const bool on_cpu = device.info().backend == Backend::cpu;
  if (sizes.batches.empty()) {
    sizes.batches =
        on_cpu ? std::vector<std::int64_t>{16, 64, 256} : std::vector<std::int64_t>{64, 512, 4096};
  }
  const std::int64_t hidden = sizes.hidden.value_or(on_cpu ? kHiddenOnCpu : MlpOptions().hidden);
  const Filter filter(options.filter);
  StepPlan plan{
      .study = {.options = options, .references = reference_kernels(kernels, ops.backend)}};
  bool offered = false;
  for (const std::int64_t batch : sizes.batches) {
    std::vector<StepTrial> group;
    for (const std::string_view name : kStepPrecisions) {
      const Precision& precision = precision_named(name);
      if (!options.wants(precision)) continue;
      StepTrial trial{{batch, sizes.features, hidden, sizes.classes}, &precision};
      for (const Method& method : methods_for(precision, methods_of(kernels, ops), options)) {
        offered = true;
        if (filter.passes(row_name(trial, method))) trial.methods.push_back(method);
      }
      if (!trial.methods.empty()) group.push_back(std::move(trial));
    }
    if (!group.empty()) plan.groups.push_back(std::move(group));
  }
  if (!plan.groups.empty()) return plan;
  throw InputError(offered ? fmt::format("the filter '{}' selects nothing", options.filter)
                           : "nothing is selected: no chosen kernel runs a training step");
}

Run run_steps(const StepPlan& plan, Device& device, const Observer& observer) {
  Run run = begin_run(plan.study, device, observer.warning);
  const StepShape& shape = plan.groups.front().front().shape;
  run.context["data_source"] = "synthetic images";
  run.context["hidden"] = std::to_string(shape.hidden);
  // Steps follow each other as they do in training.
  run.context.erase("cache_mode");
  begin_groups(run, device, observer);

  Lab lab{.device = &device,
          .plan = &plan.study,
          .peaks = run.peaks,
          .warn = observer.warning,
          .meters_energy = run.idle_watts.has_value()};
  Supply supply(plan, device);
  for (std::size_t done = 0; done < plan.groups.size() && !os::interrupted(); ++done) {
    const std::vector<StepTrial>& trials = plan.groups[done];
    const std::string name = fmt::format("train/{}", trials[0].shape.batch);
    if (observer.progress) observer.progress(done, plan.groups.size(), name);
    add_group(run, device, observer, name, [&] { return run_group(lab, trials, supply); });
  }
  return run;
}

}  // namespace gemmscope
