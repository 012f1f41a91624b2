#include "study/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "core/shape.hpp"

namespace gemmscope {
namespace {

// How much FP64 is computed for one output: the more, the shorter its sums.
constexpr std::int64_t kSampleProducts = std::int64_t{1} << 28;
constexpr std::int64_t kFewestSamples = 256;
constexpr std::int64_t kMostSamples = std::int64_t{1} << 16;

/// `count` of the places in [0, size): both ends, and one from each equal stretch between them. It
/// lies anywhere in its stretch, since a fixed stride could keep to one place in every tile.
std::vector<std::int64_t> spread_places(std::int64_t size, std::int64_t count) {
  count = std::min(count, size);
  std::vector<std::int64_t> places;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t begin = i * size / count;
    const auto length = static_cast<std::uint64_t>(((i + 1) * size / count) - begin);
    const std::uint64_t offset = split_mix(0, static_cast<std::uint64_t>(i)) % length;
    places.push_back(begin + static_cast<std::int64_t>(offset));
  }
  places.front() = 0;
  places.back() = size - 1;
  return places;
}

Fp64Sample choose_sample(const Problem& problem) {
  const std::int64_t count = std::clamp(kSampleProducts / problem.k, kFewestSamples, kMostSamples);
  const auto side = static_cast<std::int64_t>(std::sqrt(count));
  const std::int64_t rows = std::min(problem.m, std::max(side, count / problem.n));
  return {.rows = spread_places(problem.m, rows),
          .columns = spread_places(problem.n, count / rows)};
}

/// A logit needs a whole row of the hidden layer, which makes each one dear.
Fp64Sample choose_whole_rows(const Problem& problem, Backend backend) {
  const std::int64_t products = kSampleProducts * (backend == Backend::cuda ? 32 : 4);
  const std::int64_t rows = std::clamp<std::int64_t>(products / (problem.n * problem.k), 2, 256);
  return {.rows = spread_places(problem.m, rows), .columns = spread_places(problem.n, problem.n)};
}

bool is_whole(const Fp64Sample& sample, const Problem& problem) {
  return std::ssize(sample.rows) == problem.m && std::ssize(sample.columns) == problem.n;
}

/// A product with no epilogue, which is left to the host so that it is independent of any kernel's.
struct Product {
  std::vector<float> fp32;
  Fp64Sample fp64;
};

Product multiply(Device& device, std::span<const Kernel* const> vendors, const Problem& layer,
                 const Matrix& x, const Matrix& w, Fp64Sample sample) {
  const Problem problem{
      .m = layer.m, .n = layer.n, .k = layer.k, .precision = &precision_named("fp32")};
  sample.values = device.dot_fp64({.data = x.data.get(), .rows = sample.rows},
                                  {.data = w.data.get(), .rows = sample.columns}, problem.k);
  const std::size_t count = elements(problem.m, problem.n);
  const auto overflows = [](double value) { return !std::isfinite(static_cast<float>(value)); };
  if (std::ranges::any_of(sample.values, overflows)) {
    return {std::vector(count, std::numeric_limits<float>::infinity()), std::move(sample)};
  }

  const Tolerance tolerance(problem, Unit::fp32, x.profile, w.profile, {}, false);
  std::string failure = "this build has no vendor library for the device";
  for (const Kernel* vendor : vendors) {
    try {
      if (const Refusal refusal = vendor->supports(problem, device.info())) {
        throw Unsupported(*refusal);
      }
      const Buffer y = device.allocate(count * sizeof(float));
      const Operands operands{.x = x.data.get(), .w = w.data.get(), .y = y.get()};
      for (const Config& config : vendor->configs(problem, device)) {
        const Launch launch = config.prepare({&operands, 1});
        device.fill(y.get(), std::byte{0xFF}, count * sizeof(float));
        launch(operands, device.stream());
        std::vector<float> values = download_floats(device, y, count);
        const Fault fault = compare(values, sample, problem, tolerance);
        if (!fault) return {std::move(values), std::move(sample)};
        failure = fmt::format("{} is wrong: {}", vendor->name, *fault);
      }
    } catch (const Unsupported& refusal) {
      failure = fmt::format("{} declines it: {}", vendor->name, refusal.what());
    }
  }
  if (!is_whole(sample, problem)) {
    throw DeviceError(fmt::format("no FP32 reference for {}: {}",
                                  to_string(Shape{problem.m, problem.n, problem.k}), failure));
  }
  return {{sample.values.begin(), sample.values.end()}, std::move(sample)};
}

/// Applies the epilogue and rounds to `stored`. Returns the largest size before that rounding.
float finish(Product& product, const Problem& problem, std::span<const float> bias, Type stored) {
  const auto epilogue = [&]<typename Real>(Real sum, std::size_t column) {
    if (problem.epilogue != Epilogue::none) sum += bias[column];
    return problem.epilogue == Epilogue::bias_relu && sum < 0 ? Real{0} : sum;
  };
  const auto m = static_cast<std::size_t>(problem.m);
  const auto n = static_cast<std::size_t>(problem.n);
  std::vector<float> largest(m);
  parallel_for(m, ceil_div(std::size_t{1} << 17, n), [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      float most = 0;
      for (std::size_t column = 0; column < n; ++column) {
        float& value = product.fp32[(row * n) + column];
        value = epilogue(value, column);
        most = std::isnan(value) ? std::numeric_limits<float>::infinity()
                                 : std::max(most, std::abs(value));
        if (stored != Type::f32) value = round_to(stored, value);
      }
      largest[row] = most;
    }
  });
  auto value = product.fp64.values.begin();
  for (std::size_t row = 0; row < product.fp64.rows.size(); ++row) {
    for (const std::int64_t column : product.fp64.columns) {
      *value = epilogue(*value, static_cast<std::size_t>(column));
      if (stored != Type::f32) *value = round_to(stored, static_cast<float>(*value));
      ++value;
    }
  }
  return std::ranges::max(largest);
}

/// Whole rows of `x` times `w`, which has `n` rows.
Fp64Sample multiply_on_host(const Fp64Sample& x, std::span<const float> w, std::int64_t n) {
  const std::size_t k = x.columns.size();
  Fp64Sample y{.rows = x.rows, .columns = spread_places(n, n)};
  for (std::size_t row = 0; row < y.rows.size(); ++row) {
    const auto in = std::span(x.values).subspan(row * k, k);
    for (std::size_t column = 0; column < y.columns.size(); ++column) {
      y.values.push_back(
          std::inner_product(in.begin(), in.end(), w.subspan(column * k).begin(), 0.0));
    }
  }
  return y;
}

Matrix rounded(Device& device, Matrix matrix, std::int64_t rows, Type type) {
  matrix.data = rounded_copy(device, matrix, rows, type);
  return matrix;
}

}  // namespace

std::vector<const Kernel*> reference_kernels(std::span<const Kernel> kernels, Backend backend) {
  std::vector<const Kernel*> vendors;
  for (const Kernel& kernel : kernels) {
    if (kernel.backend == backend && kernel.role == Role::vendor && kernel.configs &&
        std::ranges::count(kernel.precisions, "fp32") > 0) {
      vendors.push_back(&kernel);
    }
  }
  return vendors;
}

bool fp64_is_whole(const Problem& problem) { return is_whole(choose_sample(problem), problem); }

Reference::Reference(Device& device, std::span<const Kernel* const> vendors,
                     std::span<const Problem> layers, const Inputs& inputs, Type operand) {
  Matrix x = rounded(device, inputs.x, layers.front().m, operand);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Problem& problem = layers[i];
    const Layer& layer = inputs.layers[i];
    const bool last = i + 1 == layers.size();
    const Matrix w = rounded(device, layer.w, problem.n, operand);
    Product product =
        multiply(device, vendors, problem, x, w,
                 last ? choose_sample(problem) : choose_whole_rows(problem, device.info().backend));
    if (i > 0) {
      // That sample began from the FP32 hidden layer. This one is FP64 all the way.
      product.fp64 = multiply_on_host(
          fp64_, download_floats(device, w.data, elements(problem.n, problem.k)), problem.n);
    }
    stages_.push_back(
        {.x = x.profile,
         .w = w.profile,
         .bias = layer.bias,
         .largest_y = finish(product, problem, layer.bias, last ? Type::f32 : operand)});
    fp32_ = std::move(product.fp32);
    fp64_ = std::move(product.fp64);
    if (!last) x = make_matrix(device, fp32_, problem.n);
  }
}

Refusal Reference::overflow(std::span<const Problem> layers) const {
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Type operand = layers[i].precision->operand;
    if (std::max(stages_[i].x.largest, stages_[i].w.largest) > format_of(operand).largest) {
      return fmt::format("an operand overflows {}", name_of(operand));
    }
    if (stages_[i].largest_y > format_of(layers[i].output).largest) {
      return fmt::format("the result overflows {}", name_of(layers[i].output));
    }
  }
  return std::nullopt;
}

Tolerance Reference::tolerance(std::span<const Problem> layers, std::span<const Unit> units,
                               bool against_fp32) const {
  const auto of_layer = [&](std::size_t i) {
    const Stage& stage = stages_[i];
    return Tolerance(layers[i], units[i], stage.x, stage.w, stage.bias, against_fp32);
  };
  Tolerance result = of_layer(0);
  for (std::size_t i = 1; i < layers.size(); ++i) {
    Tolerance next = of_layer(i);
    next.carry(result, layers[i].precision->operand);
    result = std::move(next);
  }
  return result;
}

Fault Reference::check(std::span<const float> y, std::span<const Problem> layers,
                       std::span<const Unit> units) const {
  const Problem& last = layers.back();
  if (!is_whole(fp64_, last)) {
    if (Fault fault = compare(y, fp32_, last, tolerance(layers, units, true))) return fault;
  }
  return compare(y, fp64_, last, tolerance(layers, units, false));
}

Matrix hidden_activations(Device& device, std::span<const Kernel* const> vendors,
                          const Problem& hidden, const Inputs& inputs) {
  const Reference reference(device, vendors, {&hidden, 1}, inputs, Type::f32);
  return make_matrix(device, reference.fp32(), hidden.n);
}

}  // namespace gemmscope
