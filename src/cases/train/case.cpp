#include "cases/train/case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cases/gemm/plan.hpp"
#include "cases/mlp/case.hpp"
#include "cases/mlp/inputs.hpp"
#include "cases/train/fixture.hpp"
#include "core/errors.hpp"

namespace gemmscope {
namespace {

/// A CPU takes about a second for a step at full size.
constexpr std::int64_t kHiddenOnCpu = 512;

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
class StepInputs {
 public:
  StepInputs(Device& device, std::vector<const Kernel*> references, std::uint64_t seed)
      : device_(&device), references_(std::move(references)), seed_(seed) {}

  /// It stays until that of another batch is asked for.
  const StepReference& reference_for(const StepShape& shape) {
    if (reference_ && batch_ == shape.batch) return *reference_;
    reference_.reset();
    batch_ = shape.batch;
    if (!hidden_ || inputs_.x.rows() < shape.batch) {
      hidden_.reset();
      inputs_.x = {};
      // Bytes at random, normalized to a mean of 0 and a deviation of 1.
      const MlpOptions images{
          .features = shape.features, .hidden = 1, .classes = 1, .mean = 0.5F, .std = 0.29F};
      inputs_.x = mlp_inputs(*device_, images, shape.batch, Fill::normal, seed_).x;
      if (inputs_.layers.empty()) inputs_.layers = make_layers(shape);
      const Problem layer = mlp_layers({shape.batch, shape.hidden, shape.features}, shape.classes,
                                       precision_named("fp32"))[0];
      hidden_.emplace(*device_, references_, std::span(&layer, 1), inputs_, Rounding::none);
    }
    return reference_.emplace(*device_, inputs_, hidden_->fp32(), shape,
                              labels_for(shape, seed_, 0));
  }

 private:
  [[nodiscard]] std::vector<Layer> make_layers(const StepShape& shape) const {
    const MlpOptions mlp{
        .features = shape.features, .hidden = shape.hidden, .classes = shape.classes};
    return mlp_inputs(*device_, mlp, 1, Fill::normal, seed_).layers;
  }

  Device* device_;
  std::vector<const Kernel*> references_;
  std::uint64_t seed_;
  Inputs inputs_;
  std::optional<Reference> hidden_;
  std::int64_t batch_ = 0;
  std::optional<StepReference> reference_;
};

Row pending_step(const StepShape& shape, const Precision& precision, const Method& method,
                 const DeviceInfo& device) {
  const auto batch = static_cast<double>(shape.batch);
  const auto features = static_cast<double>(shape.features);
  const auto hidden = static_cast<double>(shape.hidden);
  // Adam reads and writes a value and two moments. The forward pass reads four bytes more, or two
  // of a copy that must be written too.
  constexpr double kBytesPerWeight = 28;
  return {.case_name = "train",
          .size = std::to_string(shape.batch),
          .precision = std::string(precision.name),
          .kernel = method.name,
          .vendor = method.gemms->role == Role::vendor,
          .status = Status::skipped,
          .reason = refusal_of(method, shape, precision, device).value_or(""),
          .unit = precision.unit,
          .m = shape.batch,
          .n = shape.hidden,
          .k = shape.features,
          .flops = 2 * batch * hidden * ((2 * features) + (3 * shape.classes)),
          .least_bytes =
              (kBytesPerWeight * hidden * (features + shape.classes)) + (4 * batch * features)};
}

std::unique_ptr<Fixture> set_up_if_it_fits(Session& session, const StepTrial& trial,
                                           StepInputs& inputs, std::span<Row> rows) {
  if (std::ranges::none_of(rows, is_pending)) return nullptr;
  const DeviceInfo& device = session.device().info();
  // Known at once, before the host is asked for as much.
  const bool may_fit = step_bytes(trial.shape, *trial.precision, {false, false}) <=
                       static_cast<double>(device.memory_bytes);
  try {
    if (may_fit) return set_up_steps(session, trial, inputs.reference_for(trial.shape));
    // NOLINTNEXTLINE(bugprone-empty-catch): it is skipped as one that cannot fit.
  } catch (const OutOfMemory&) {
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    skip_the_rest(rows.subspan(i, 1),
                  "it " + memory_shortage(trial.methods[i], trial.shape, *trial.precision, device));
  }
  return nullptr;
}

}  // namespace

Case plan_steps(StepSizes sizes, const StudyOptions& options, Device& device, const StepOps& ops,
                std::span<const Kernel> kernels) {
  check_names(options, kernels, device.info());
  for (const std::string& name : options.named_precisions()) step_precision(name);
  const bool on_cpu = device.info().backend == Backend::cpu;
  if (sizes.batches.empty()) {
    sizes.batches =
        on_cpu ? std::vector<std::int64_t>{16, 64, 256} : std::vector<std::int64_t>{64, 512, 4096};
  }
  const std::int64_t hidden = sizes.hidden.value_or(on_cpu ? kHiddenOnCpu : MlpOptions().hidden);
  const Filter filter(options.filter);
  const auto inputs =
      std::make_shared<StepInputs>(device, reference_kernels(kernels, ops.backend), options.seed);
  Case planned{.options = options};
  planned.describe = [hidden, fill = options.fill](Run& run, const Warn& /*warn*/) {
    run.context.insert({{"data_source", "synthetic images"},
                        {"fill", std::string(name_of(fill))},
                        {"hidden", std::to_string(hidden)}});
  };
  bool offered = false;
  for (const std::int64_t batch : sizes.batches) {
    Group group;
    for (const std::string_view name : kStepPrecisions) {
      const Precision& precision = precision_named(name);
      if (!options.wants(precision)) continue;
      StepTrial steps{{batch, sizes.features, hidden, sizes.classes}, &precision};
      Trial trial;
      for (const Method& method : methods_for(precision, methods_of(kernels, ops), options)) {
        offered = true;
        const Row row = pending_step(steps.shape, precision, method, device.info());
        if (!filter.passes(row.name())) continue;
        steps.methods.push_back(method);
        trial.rows.push_back(row);
      }
      trial.set_up = [steps, inputs](Session& session, std::span<Row> rows) {
        return set_up_if_it_fits(session, steps, *inputs, rows);
      };
      if (!trial.rows.empty()) group.trials.push_back(std::move(trial));
    }
    if (!group.trials.empty()) planned.groups.push_back(std::move(group));
  }
  if (!planned.groups.empty()) return planned;
  throw InputError(offered ? fmt::format("the filter '{}' selects nothing", options.filter)
                           : "nothing is selected: no chosen kernel runs a training step");
}

}  // namespace gemmscope
