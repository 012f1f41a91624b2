// docs/applications.md gives the reasons for the bounds.

#include "cases/train/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/numeric/hash.hpp"
#include "core/numeric/numbers.hpp"
#include "core/parallel.hpp"

namespace gemmscope {
namespace {

/// Holds errors to `grain` times each value's size: in the norm, and with a margin in each element.
class Tally {
 public:
  Tally(std::string_view name, double grain) : name_(name), grain_(grain) {}

  void add(std::size_t place, double got, double expected, double size) {
    const double error = std::abs(got - expected);
    const double allowed = grain_ * (size + std::abs(expected));
    errors_ += error * error;
    allowed_ += allowed * allowed;
    values_ += expected * expected;
    ++count_;
    if (error <= kTail * allowed || fault_) return;
    fault_ = fmt::format("{}: element {} is {:.6g}, not {:.6g} within {:.2g}", name_, place, got,
                         expected, kTail * allowed);
  }

  [[nodiscard]] Fault fault() const {
    if (fault_ || count_ < kFewestForNorm || errors_ <= allowed_) return fault_;
    return fmt::format("{}: the error's norm is {:.3g} times its bound", name_,
                       std::sqrt(errors_ / allowed_));
  }
  [[nodiscard]] double rel_error() const { return values_ > 0 ? std::sqrt(errors_ / values_) : 0; }

 private:
  static constexpr double kTail = 6;
  static constexpr std::size_t kFewestForNorm = 64;

  std::string_view name_;
  double grain_;
  double errors_ = 0;
  double allowed_ = 0;
  double values_ = 0;
  std::size_t count_ = 0;
  Fault fault_;
};

/// The relative error of a sum of `length` products. See also study/tolerance.cpp.
double sum_grain(Unit unit, std::int64_t length) {
  const auto k = static_cast<double>(length);
  double grain = 0x1p-23 * (std::sqrt(k) + 8);
  if (is_tensor(unit)) grain += 0x1p-27 * k;
  if (unit == Unit::fp16) grain += 4 * format_of(Type::f16).roundoff;
  // It may truncate the FP32 operands that it is given, which errs twice as far and always one way.
  if (unit == Unit::tensor_tf32) grain += 3 * format_of(Type::tf32).roundoff;
  return grain;
}

double step_grain(const Step& step) {
  const StepShape& shape = step.model().shape();
  const std::int64_t longest = std::max({shape.batch, shape.features, shape.hidden});
  double grain = 0;
  for (const Unit unit : step.units()) grain = std::max(grain, sum_grain(unit, longest));
  return grain + format_of(step.model().type()).roundoff;
}

std::vector<float> read(Device& device, const void* array, Type type, std::size_t first,
                        std::size_t count) {
  std::vector<float> values(count);
  const void* from = static_cast<const std::byte*>(array) + (first * size_of(type));
  if (type == Type::f32) {
    device.download(values.data(), from, count * sizeof(float));
    return values;
  }
  std::vector<std::uint16_t> raw(count);
  device.download(raw.data(), from, count * size_of(type));
  parallel_for(count, std::size_t{1} << 20U, [&](std::size_t begin, std::size_t end) {
    decode(&raw[begin], type, std::span(values).subspan(begin, end - begin));
  });
  return values;
}

std::vector<std::int64_t> first_rows(std::int64_t count) {
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

class Judge {
 public:
  Judge(const Step& step, const StepReference& reference)
      : step_(&step),
        reference_(&reference),
        model_(&step.model()),
        device_(&model_->device()),
        state_(model_->read_state()),
        grain_(step_grain(step)),
        // A fused update rounds W1's gradient to bf16.
        stored_grain_(step.has(Phase::gradient) ? 0 : format_of(Type::bf16).roundoff) {}

  Judgement run() {
    const Model& model = *model_;
    const StepShape& shape = model.shape();
    const std::vector<float> activations =
        read(*device_, model.activations, model.type(), 0, elements(shape.batch, shape.hidden));
    check_activations(activations);
    hold("the loss", {state_.loss}, reference_->loss, grain_);
    if (state_.steps != 1) note("the step made no update");
    if (judgement_.fault) return judgement_;

    const Layer& first = reference_->inputs().layers.front();
    const Layer& second = reference_->inputs().layers.back();
    const auto w2 = download_floats(*device_, second.w.data, model.w2.count);
    const StepReference::FirstLayer layer = reference_->first_layer(activations);
    hold("the gradient of b2", gradient("b2", model.b2, 0, second.bias), reference_->b2, grain_);
    hold("the gradient of W2", gradient("W2", model.w2, 0, w2), reference_->w2, grain_);
    hold("the gradient of b1", gradient("b1", model.b1, 0, first.bias), layer.b1, grain_);
    std::vector<double> sample;
    for (const std::int64_t row : reference_->rows) {
      const std::size_t start = elements(row, shape.features);
      const auto before = read(*device_, first.w.data.get(), Type::f32, start, shape.features);
      const std::vector<double> whole = gradient("W1", model.w1, start, before);
      for (const std::int64_t column : reference_->columns) sample.push_back(whole[column]);
    }
    judgement_.rel_error =
        hold("a sample of the gradient of W1", sample, layer.w1, grain_ + (stored_grain_ / 2));
    check_all_of_w1(layer);
    return judgement_;
  }

 private:
  void note(const Fault& fault) {
    if (!judgement_.fault) judgement_.fault = fault;
  }

  /// Returns the relative error.
  double hold(std::string_view name, const std::vector<double>& got, const Sized& expected,
              double grain) {
    Tally tally(name, grain);
    for (std::size_t i = 0; i < got.size(); ++i) {
      tally.add(i, got[i], expected.values[i], expected.sizes[i]);
    }
    note(tally.fault());
    return tally.rel_error();
  }

  /// This also bounds which units may be on the other side of their ReLU.
  void check_activations(std::span<const float> got) {
    constexpr std::size_t kImagesPerTask = 32;
    const auto batch = static_cast<std::size_t>(model_->shape().batch);
    const auto units = static_cast<std::size_t>(model_->shape().hidden);
    std::vector<Fault> faults(ceil_div(batch, kImagesPerTask));
    parallel_for(batch, kImagesPerTask, [&](std::size_t begin, std::size_t end) {
      Tally tally("the hidden layer", grain_);
      for (std::size_t image = begin; image < end; ++image) {
        for (std::size_t unit = 0; unit < units; ++unit) {
          const std::size_t place = (image * units) + unit;
          tally.add(place, got[place], reference_->hidden(place),
                    reference_->sum_size(image, unit));
        }
      }
      faults[begin / kImagesPerTask] = tally.fault();
    });
    for (const Fault& fault : faults) note(fault);
  }

  /// Reads a stretch of a parameter's gradient, and checks that Adam has followed it.
  std::vector<double> gradient(std::string_view name, const Parameter& parameter, std::size_t first,
                               std::span<const float> before) {
    const auto part = [&](const void* array, Type type = Type::f32) {
      return array ? read(*device_, array, type, first, before.size()) : std::vector<float>();
    };
    const std::vector<float> value = part(parameter.value);
    const std::vector<float> mean = part(parameter.mean);
    const std::vector<float> square = part(parameter.square);
    const std::vector<float> copy = part(parameter.copy, parameter.copy_type);
    const Adam& adam = step_->adam();
    std::vector<double> gradients(before.size());
    for (std::size_t i = 0; i < before.size(); ++i) {
      const auto expect = [&](const char* what, double got, double expected, double slack) {
        if (std::abs(got - expected) <= slack || judgement_.fault) return;
        note(fmt::format("{} of {}: element {} is {:.9g}, not {:.9g}", what, name, first + i, got,
                         expected));
      };
      const double g = gradients[i] = mean[i] / (1.0 - adam.beta1);
      const double squared = (1.0 - adam.beta2) * g * g;
      expect("Adam's square", square[i], squared,
             (1e-5 * squared) + std::numeric_limits<float>::min());
      expect("the update", value[i], before[i] - (adam.rate * g / (std::abs(g) + adam.epsilon)),
             (0x1p-23 * std::abs(before[i])) + (1e-3 * adam.rate));
      if (!copy.empty()) expect("the copy", copy[i], round_to(parameter.copy_type, value[i]), 0);
    }
    return gradients;
  }

  /// Freivalds' test, in which every element takes part: for random signs r, the gradient times r
  /// is the hidden gradient times (x · r). The device does it in FP64.
  void check_all_of_w1(const StepReference::FirstLayer& layer) {
    const Model& model = *model_;
    const StepShape& shape = model.shape();
    const auto times = [&](const void* matrix, Type type, std::int64_t rows,
                           const std::vector<float>& vector) {
      const Buffer kept = device_->allocate(vector.size() * sizeof(float));
      device_->upload(kept.get(), vector.data(), vector.size() * sizeof(float));
      return device_->dot_fp64({kept.get(), Type::f32, first_rows(1)},
                               {matrix, type, first_rows(rows)}, std::ssize(vector));
    };
    std::vector<float> signs(shape.features);
    for (std::size_t i = 0; i < signs.size(); ++i) signs[i] = split_mix(1, i) % 2 == 0 ? 1 : -1;
    const std::vector<double> sums = times(step_->x(), model.type(), shape.batch, signs);
    std::vector<float> along(sums.begin(), sums.end());
    along.resize(step_->padded());
    Sized expected{times(model.hidden_gradient, model.type(), shape.hidden, along)};
    std::vector<double> got = times(model.w1.mean, Type::f32, shape.hidden, signs);
    // About the most that a matrix like x stretches a vector.
    const double stretch = reference_->inputs().x.profile.row_rms.front() *
                           (std::sqrt(shape.features) + std::sqrt(shape.batch));
    for (std::size_t unit = 0; unit < got.size(); ++unit) {
      got[unit] /= 1.0 - step_->adam().beta1;
      expected.values[unit] /= state_.loss_scale;
      expected.sizes.push_back(stretch * (layer.reach[unit] + (grain_ * layer.b1.sizes[unit])));
    }
    judgement_.kernel_error = hold("the signed row sums of the gradient of W1", got, expected,
                                   sum_grain(step_->units().back(), shape.batch) + stored_grain_);
  }

  const Step* step_;
  const StepReference* reference_;
  const Model* model_;
  Device* device_;
  StepState state_;
  double grain_;
  double stored_grain_;
  Judgement judgement_;
};

}  // namespace

Judgement judge(const Step& step, const StepReference& reference) {
  return Judge(step, reference).run();
}

}  // namespace gemmscope
