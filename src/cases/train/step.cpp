#include "cases/train/step.hpp"

#include <algorithm>
#include <limits>

#include "cases/train/simulate.hpp"
#include "core/errors.hpp"
#include "core/numeric/statistics.hpp"
#include "measure/bursts.hpp"

namespace gemmscope {
namespace {

const Config& fastest(Device& device, const std::vector<Config>& configs,
                      const Operands& operands) {
  const Config* best = &configs.front();
  double least = std::numeric_limits<double>::infinity();
  for (const Config& config : configs) {
    if (configs.size() == 1) break;
    try {
      if (const double seconds = quick_seconds(device, bind_operands(config, operands));
          seconds < least) {
        least = seconds;
        best = &config;
      }
    } catch (const Unsupported&) {
      continue;  // If all decline, the first will say why.
    }
  }
  return *best;
}

}  // namespace

Step::Step(Model& model, const Method& method, const float* x, const StepOptions& options)
    : model_(&model),
      method_(method),
      options_(options),
      problems_(problems_of(method, model.shape(), model.precision())) {
  if (const Refusal refusal =
          refusal_of(method, model.shape(), model.precision(), model.device().info())) {
    throw Unsupported(*refusal);
  }
  add_cast(x);
  add_backward(add_forward());
  add_update();
}

void Step::run(Stream stream) const {
  for (const std::vector<Work>& phase : phases_) {
    for (const Work& work : phase) work(stream);
  }
}

void Step::run(Phase phase, Stream stream) const {
  for (const Work& work : works(phase)) work(stream);
}

void Step::add(Phase phase, Work work) {
  // The next GEMM races on what this writes.
  if (options_.race && phase < Phase::gradient) work(model_->device().stream());
  phases_.at(static_cast<std::size_t>(phase)).push_back(std::move(work));
}

void Step::add_gemm(Phase phase, const Problem& problem, const Operands& operands) {
  Device& device = model_->device();
  const std::vector<Config> configs = method_.gemms->configs(problem, device);
  if (configs.empty()) throw Unsupported("it has no configuration for this problem");
  const Config& config = options_.race ? fastest(device, configs, operands) : configs.front();
  note(config.label, config.unit);
  add(phase, bind_operands(config, operands));
}

void Step::note(const std::string& label, Unit unit) {
  label_ += (units_.empty() ? "" : " + ") + label;
  units_.push_back(unit);
}

void* Step::allocate_floats(std::int64_t count) {
  return owned_.emplace_back(model_->device().allocate(count * sizeof(float))).get();
}

void Step::add_cast(const float* x) {
  Device& device = model_->device();
  const StepShape& shape = model_->shape();
  if (options_.simulated && options_.simulated->scales_x()) {
    const std::int64_t count = shape.batch * shape.features;
    void* kept = allocate_floats(count);
    add(Phase::cast, simulate_activations(device, x, {kept}, count));
    x = static_cast<const float*>(kept);
  }
  const Cast cast{.x = x,
                  .batch = shape.batch,
                  .features = shape.features,
                  .type = model_->type(),
                  .plain = model_->x_rounded,
                  .transposed = method_.extras().x_transposed ? model_->x_transposed() : nullptr,
                  .padded = padded()};
  if (cast.plain || cast.transposed) add(Phase::cast, method_.ops->cast(cast, device));
  x_ = cast.plain ? cast.plain : x;
}

const void* Step::forward_weights(const Parameter& weights, const Problem& layer) {
  if (!options_.simulated) return weights.copy ? weights.copy : weights.value;
  const Array to{weights.copy ? weights.copy : allocate_floats(weights.count), model_->type()};
  add(Phase::forward,
      simulate_weights(model_->device(), *options_.simulated, weights.value, to, layer.n, layer.k));
  return to.data;
}

/// Returns W2 as the way back takes it.
const float* Step::add_forward() {
  const Model& model = *model_;
  const Problem& first = problems_.hidden;
  const Problem& second = problems_.logits;
  add_gemm(Phase::forward, first,
           {x_, forward_weights(model.w1, first), model.b1.value, model.activations});
  if (options_.simulated && options_.simulated->scales_x()) {
    add(Phase::forward, simulate_activations(model.device(), model.activations,
                                             {model.activations, model.type()}, first.m * first.n));
  }
  const void* w2 = forward_weights(model.w2, second);
  add_gemm(Phase::forward, second, {model.activations, w2, model.b2.value, model.logits});
  if (!options_.simulated) return model.w2.value;
  void* wide = allocate_floats(model.w2.count);
  add(Phase::backward, [&model, wide, w2](Stream /*stream*/) {
    model.device().convert(wide, Type::f32, w2, model.type(), model.w2.count);
  });
  return static_cast<const float*>(wide);
}

void Step::add_backward(const float* w2) {
  const Model& model = *model_;
  add(Phase::backward, method_.ops->head({.batch = model.shape().batch,
                                          .padded = padded(),
                                          .hidden = model.shape().hidden,
                                          .classes = model.shape().classes,
                                          .type = model.type(),
                                          .activations = model.activations,
                                          .w2 = w2,
                                          .logits = model.logits,
                                          .labels = model.labels,
                                          .hidden_gradient = model.hidden_gradient,
                                          .b1_gradient = model.b1_gradient,
                                          .w2_gradient = model.w2_gradient,
                                          .b2_gradient = model.b2_gradient,
                                          .state = model.state},
                                         model.device()));
}

void Step::add_update() {
  Model& model = *model_;
  const StepOps& ops = *method_.ops;
  const auto add_adam = [&](const Parameter& parameter, const float* gradient) {
    add(Phase::adam, ops.adam(parameter, gradient, options_.adam, model.state, model.device()));
  };
  if (method_.fused) {
    LabelledWork update = ops.fused_update({.hidden = model.shape().hidden,
                                            .features = model.shape().features,
                                            .padded = padded(),
                                            .hidden_gradient = model.hidden_gradient,
                                            .x_transposed = model.x_transposed(),
                                            .w1 = model.w1,
                                            .adam = options_.adam,
                                            .state = model.state},
                                           model.device());
    note(update.label, model.precision().unit);
    add(Phase::adam, std::move(update.work));
  } else {
    add_gemm(Phase::gradient, problems_.gradient,
             {.x = model.hidden_gradient,
              .w = method_.extras().x_transposed ? model.x_transposed() : x_,
              .y = model.w1_gradient()});
    add_adam(model.w1, model.w1_gradient());
  }
  add_adam(model.b1, model.b1_gradient);
  add_adam(model.w2, model.w2_gradient);
  add_adam(model.b2, model.b2_gradient);
  add(Phase::adam, ops.advance(model.state, model.scales_loss(), model.device()));
}

double quick_seconds(Device& device, const Work& work) {
  // Within a step, one kernel follows another with nothing between them.
  return probe(device, [work](int /*index*/, Stream stream) { work(stream); },
               {.back_to_back = true});
}

}  // namespace gemmscope
