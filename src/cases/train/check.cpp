// docs/applications.md gives the reasons for the bounds.

#include "cases/train/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/numeric/numbers.hpp"
#include "core/parallel.hpp"

namespace gemmscope {
namespace {

using Values = std::vector<double>;

/// At a batch of 4096, one for each 128 rows, which is the height of most tiles.
constexpr std::int64_t kSampledImages = 32;

double sum_grain_of(const Step& step, std::int64_t length) {
  double grain = 0;
  for (const Unit unit : step.units()) grain = std::max(grain, sum_grain(unit, length));
  return grain;
}

/// Of a value that has passed through the whole of a network with one hidden layer.
double end_to_end_grain(const Step& step) {
  const StepShape& shape = step.model().shape();
  return sum_grain_of(step, std::max({shape.batch, shape.features, shape.hidden})) +
         format_of(step.arrays().layers.front().gradient.plain.type).roundoff;
}

void append_all(Device& device, const Array& dense, std::vector<float>& to) {
  const std::size_t count = elements(dense.rows, dense.columns);
  const std::size_t bytes = size_of(dense.type);
  std::vector<std::byte> raw(count * bytes);
  device.download(raw.data(), dense.data, raw.size());
  to.resize(to.size() + count);
  const std::span added = std::span(to).last(count);
  parallel_for(count, std::size_t{1} << 20U, [&](std::size_t begin, std::size_t end) {
    decode(&raw[begin * bytes], dense.type, added.subspan(begin, end - begin));
  });
}

/// Turns one image's logits into their gradient, and returns its loss.
double cross_entropy(std::span<double> logits, int label, double share) {
  const double top = std::ranges::max(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - top);
  const double loss = std::log(total) + top - logits[label];
  for (double& logit : logits) logit = share * std::exp(logit - top) / total;
  logits[label] -= share;
  return share * loss;
}

Values rectified(Values values) {
  for (double& value : values) value = std::max(value, 0.0);
  return values;
}

}  // namespace

class StepCheck::Judge {
 public:
  explicit Judge(const StepCheck& check)
      : check_(&check),
        step_(check.step_),
        trace_(&check.trace_),
        inputs_(check.start_->inputs),
        device_(&step_->model().device()),
        shape_(step_->model().shape()),
        state_(step_->model().read_state()) {}

  /// In the order of the step, so that the first fault names its cause.
  Judgement run() {
    note(check_->hidden_fault_);
    check_forward();
    if (state_.steps != 1) note("the step made no update");
    for (int layer = shape_.depth; layer >= 0 && !judgement_.fault; --layer) {
      check_parameters(layer);
      if (layer == 0) break;
      const SampledRows& below = trace_->layer(layer - 1).gradient;
      hold({fmt::format("the gradient of hidden layer {}", layer), grain_of(shape_.hidden),
            below.rounded},
           below.values,
           backward(layer, trace_->layer(layer).gradient.values, held_weights(layer)));
    }
    if (judgement_.fault) return judgement_;
    judgement_.rel_error = check_->first_layer_ ? check_against_reference() : error_in_depth();
    return judgement_;
  }

 private:
  void note(const Fault& fault) {
    if (!judgement_.fault) judgement_.fault = fault;
  }

  /// Returns the relative error.
  double hold(ErrorLimit bound, const Values& got, const Sized& expected) {
    for (std::size_t i = 0; i < got.size(); ++i) {
      bound.add(i, got[i], expected.values[i], expected.sizes.empty() ? 0 : expected.sizes[i]);
    }
    note(bound.fault());
    return bound.rel_error();
  }

  [[nodiscard]] const LayerArrays& arrays_of(int layer) const {
    return step_->arrays().layers.at(layer);
  }

  /// Of a sum over `held_weights`. The step rounds those to its working type, or in FP8 the sum.
  [[nodiscard]] double grain_of(std::int64_t length) const {
    return sum_grain_of(*step_, length) +
           format_of(working_type(step_->model().precision())).roundoff;
  }

  /// A fused update rounds a hidden layer's weight gradient to bf16.
  [[nodiscard]] double fused_roundoff(int layer) const {
    return arrays_of(layer).w_gradient == nullptr ? format_of(Type::bf16).roundoff : 0;
  }

  [[nodiscard]] Array weights_in(void* data, int layer) const {
    return {data, Type::f32, shape_.outputs_of(layer), shape_.inputs_of(layer)};
  }
  [[nodiscard]] Array first_weights(int layer) const {
    return weights_in(inputs_->layers.at(layer).w.data.get(), layer);
  }
  [[nodiscard]] Values first_rows(int layer, std::span<const std::int64_t> rows) const {
    return read_crossings(*device_, first_weights(layer), rows,
                          first_places(shape_.inputs_of(layer)));
  }

  /// What a layer's GEMMs are held to. To allow for E4M3's roundoff would pass sums that had lost a
  /// part, so FP8's weights count as they were cast, and `check_cast` covers that.
  [[nodiscard]] ScaledArray held_weights(int layer) const {
    return trace_->layer(layer).fp8_weights.value_or(ScaledArray{first_weights(layer)});
  }

  [[nodiscard]] Values sampled_batch() const {
    return read_crossings(*device_,
                          {inputs_->x.data.get(), Type::f32, shape_.batch, shape_.features},
                          trace_->images(), first_places(shape_.features));
  }

  /// A layer's sums for the sampled images, from these inputs.
  [[nodiscard]] Sized forward(int layer, const Values& inputs, const ScaledArray& w) const {
    const Layer& given = inputs_->layers.at(layer);
    const std::size_t units = given.bias.size();
    Sized sums{w.real(times_rows(*device_, inputs, w.array))};
    for (std::size_t image = 0; image < trace_->images().size(); ++image) {
      const auto row = std::span(inputs).subspan(image * given.w.columns, given.w.columns);
      const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
      for (std::size_t unit = 0; unit < units; ++unit) {
        sums.values[(image * units) + unit] += given.bias[unit];
        sums.sizes.push_back((norm * given.w.profile.row_rms[unit]) + std::abs(given.bias[unit]));
      }
    }
    return sums;
  }

  /// The gradient of the layer below, through the units that the step had switched on.
  [[nodiscard]] Sized backward(int layer, const Values& gradient, const ScaledArray& w) const {
    const RowFigures& row_rms = inputs_->layers.at(layer).w.profile.row_rms;
    const Values& active = trace_->layer(layer).input.values;
    Sized below{w.real(times_columns(*device_, gradient, w.array))};
    for (std::size_t image = 0; image < trace_->images().size(); ++image) {
      double squares = 0;
      for (std::size_t unit = 0; unit < row_rms.size(); ++unit) {
        squares += std::pow(gradient[(image * row_rms.size()) + unit] * row_rms[unit], 2);
      }
      below.sizes.resize(below.sizes.size() + shape_.hidden, std::sqrt(squares));
    }
    for (std::size_t i = 0; i < active.size(); ++i) {
      if (active[i] <= 0) below.values[i] = below.sizes[i] = 0;
    }
    return below;
  }

  [[nodiscard]] Values sampled_logits(const Values& all) const {
    Values kept;
    for (const std::int64_t image : trace_->images()) {
      const auto row = std::span(all).subspan(image * shape_.classes, shape_.classes);
      kept.insert(kept.end(), row.begin(), row.end());
    }
    return kept;
  }

  /// As `cross_entropy`, for the rows of these images.
  double to_gradients(Values& logits, std::span<const std::int64_t> images) const {
    double loss = 0;
    for (std::size_t i = 0; i < images.size(); ++i) {
      loss +=
          cross_entropy(std::span(logits).subspan(i * shape_.classes, shape_.classes),
                        check_->start_->labels[images[i]], 1 / static_cast<double>(shape_.batch));
    }
    return loss;
  }

  void check_cast(int layer) {
    const LayerTrace& traced = trace_->layer(layer);
    if (!traced.fp8_weights) return;
    hold({fmt::format("the cast of W{}", layer + 1), 0, traced.fp8_rows.rounded},
         traced.fp8_rows.values, {first_rows(layer, traced.grid.rows)});
  }

  void check_forward() {
    const SampledRows& batch = trace_->layer(0).input;
    hold({"the batch", 0, batch.rounded}, batch.values, {sampled_batch()});
    const auto sums_of = [&](int layer) {
      return forward(layer, trace_->layer(layer).input.values, held_weights(layer));
    };
    for (int layer = 0; layer < shape_.depth && !judgement_.fault; ++layer) {
      check_cast(layer);
      Sized sums = sums_of(layer);
      sums.values = rectified(std::move(sums.values));
      const SampledRows& output = trace_->layer(layer + 1).input;
      hold({fmt::format("hidden layer {}", layer + 1), grain_of(shape_.inputs_of(layer)),
            output.rounded},
           output.values, sums);
    }
    std::vector<float> stored;
    for (const Array& part : step_->arrays().logits) append_all(*device_, part, stored);
    Values logits(stored.begin(), stored.end());
    hold({"the logits", grain_of(shape_.hidden)}, sampled_logits(logits), sums_of(shape_.depth));
    check_loss(std::move(logits));
  }

  void check_loss(Values logits) {
    const double grain = sum_grain(Unit::fp32, shape_.batch);
    const double loss = to_gradients(logits, first_places(shape_.batch));
    hold({"the loss", grain}, {state_.loss}, {{loss}, {1}});
    // FP32 finds 1 − p only to within its last place, however small that difference is.
    const double share = 1 / static_cast<double>(shape_.batch);
    const LayerTrace& last = trace_->layer(shape_.depth);
    hold({"the gradient of the logits", grain, {.smallest = grain * share}}, last.gradient.values,
         {sampled_logits(logits)});
    Values sums(shape_.classes);
    for (std::size_t i = 0; i < logits.size(); ++i) sums[i % sums.size()] += logits[i];
    hold({"the summed gradient of the logits", grain, {.smallest = grain}}, last.b.values, {sums});
  }

  void check_parameters(int layer) {
    const LayerTrace& traced = trace_->layer(layer);
    const double grain = sum_grain_of(*step_, shape_.batch);
    const std::string w = fmt::format("the gradient of W{}", layer + 1);
    hold({fmt::format("the gradient of b{}", layer + 1), grain}, bias_gradient(layer), traced.b);
    hold({"a sample of " + w, grain, {fused_roundoff(layer)}}, grid_gradient(layer), traced.w);
    Values sums = times_rows(*device_, signs_of(shape_.inputs_of(layer)),
                             weights_in(arrays_of(layer).w.mean, layer));
    for (double& sum : sums) sum /= 1.0 - step_->adam().beta1;
    judgement_.kernel_error = hold({"the signed row sums of " + w, grain + fused_roundoff(layer)},
                                   sums, traced.signed_sums);
  }

  /// Returns the error of W1's gradient.
  double check_against_reference() {
    const StepReference& reference = *check_->start_->reference;
    const StepReference::FirstLayer& first = check_->first_layer_.value();
    const double grain = end_to_end_grain(*step_);
    hold({"the loss", grain}, {state_.loss}, reference.loss);
    hold({"the gradient of b2", grain}, bias_gradient(1), reference.b2);
    hold({"the gradient of W2", grain}, row_gradients(1, first_places(shape_.classes)),
         reference.w2);
    hold({"the gradient of b1", grain}, bias_gradient(0), first.b1);
    return hold({"a sample of the gradient of W1", grain + (fused_roundoff(0) / 2)},
                grid_gradient(0), first.w1);
  }

  [[nodiscard]] double error_in_depth() const {
    Values values = forward(0, sampled_batch(), {first_weights(0)}).values;
    for (int layer = 1; layer <= shape_.depth; ++layer) {
      values = forward(layer, rectified(std::move(values)), {first_weights(layer)}).values;
    }
    to_gradients(values, trace_->images());
    for (int layer = shape_.depth; layer > 0; --layer) {
      values = backward(layer, values, {first_weights(layer)}).values;
    }
    const Values& got = trace_->layer(0).gradient.values;
    ErrorLimit errors("", 1);
    for (std::size_t i = 0; i < got.size(); ++i) errors.add(i, got[i], values[i], 0);
    return errors.rel_error();
  }

  Values bias_gradient(int layer) {
    const std::vector<float>& before = inputs_->layers.at(layer).bias;
    return gradients(fmt::format("b{}", layer + 1), arrays_of(layer).b, first_places(1),
                     {before.begin(), before.end()});
  }

  Values row_gradients(int layer, std::span<const std::int64_t> rows) {
    return gradients(fmt::format("W{}", layer + 1), arrays_of(layer).w, rows,
                     first_rows(layer, rows));
  }

  Values grid_gradient(int layer) {
    const Grid& grid = trace_->layer(layer).grid;
    const Values rows = row_gradients(layer, grid.rows);
    Values crossings;
    for (std::size_t start = 0; start < rows.size(); start += shape_.inputs_of(layer)) {
      for (const std::int64_t column : grid.columns) crossings.push_back(rows[start + column]);
    }
    return crossings;
  }

  /// Reads some rows of a parameter's gradient, and checks that Adam has followed it.
  Values gradients(const std::string& name, const Parameter& parameter,
                   std::span<const std::int64_t> rows, const Values& before) {
    const std::int64_t width = std::ssize(before) / std::ssize(rows);
    const std::vector<std::int64_t> columns = first_places(width);
    const auto read = [&](float* data) {
      return read_crossings(*device_, {data, Type::f32, parameter.count / width, width}, rows,
                            columns);
    };
    const Values value = read(parameter.value);
    const Values square = read(parameter.square);
    const Values copy = parameter.copy.exists()
                            ? read_crossings(*device_, parameter.copy, rows, columns)
                            : Values();
    const Adam& adam = step_->adam();
    Values found = read(parameter.mean);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const auto expect = [&](const char* what, double got, double expected, double slack) {
        if (std::abs(got - expected) <= slack || judgement_.fault) return;
        note(fmt::format("{} of {}: element {} is {:.9g}, not {:.9g}", what, name,
                         (rows[i / width] * width) + (i % width), got, expected));
      };
      const double g = found[i] /= 1.0 - adam.beta1;
      const double squared = (1.0 - adam.beta2) * g * g;
      expect("Adam's square", square[i], squared,
             (1e-5 * squared) + std::numeric_limits<float>::min());
      expect("the update", value[i], before[i] - (adam.rate * g / (std::abs(g) + adam.epsilon)),
             (0x1p-23 * std::abs(before[i])) + (1e-3 * adam.rate));
      if (copy.empty()) continue;
      expect("the copy", copy[i], round_to(parameter.copy.type, static_cast<float>(value[i])), 0);
    }
    return found;
  }

  const StepCheck* check_;
  const Step* step_;
  const StepTrace* trace_;
  const Inputs* inputs_;
  Device* device_;
  StepShape shape_;
  StepState state_;
  Judgement judgement_;
};

void StepStart::restart(Model& model, const Step& step) const {
  model.restart(inputs->layers);
  model.write_labels(labels);
  step.calibrate();
}

StepCheck::StepCheck(Model& model, const Step& step, const StepStart& start)
    : step_(&step),
      start_(&start),
      trace_(step, spread_over(model.shape().batch,
                               std::max<std::int64_t>(model.shape().batch / kSampledImages, 1))) {
  std::vector<float> hidden;
  start.restart(model, step);
  step.run_watched([&](int part, int layer) {
    trace_.watch(part, layer);
    if (start.reference == nullptr || layer != 1) return;
    append_all(model.device(), step.arrays().layers.back().input.plain, hidden);
  });
  if (start.reference == nullptr) return;
  hidden_fault_ = start.reference->check_hidden(hidden, end_to_end_grain(step));
  first_layer_ = start.reference->first_layer(hidden);
}

Judgement StepCheck::judge() const { return Judge(*this).run(); }

}  // namespace gemmscope
