#include "support/planted.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include "core/numeric/numbers.hpp"
#include "verify/operands/matrix.hpp"

namespace gemmscope::test {

float fp32_dot(std::span<const float> x, std::span<const float> w) {
  float sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum = static_cast<float>((double{x[i]} * w[i]) + sum);
  return sum;
}

namespace {

/// One element before its epilogue. `dot` sums stored numbers, unless they are int8.
double sum_of(const Problem& problem, const Scales& scales, std::span<const float> x,
              std::span<const float> w, std::size_t row, std::size_t column, const Dot& dot) {
  if (problem.x.type == Type::i8) {
    const double sum = std::inner_product(x.begin(), x.end(), w.begin(), 0.0, std::plus<>(),
                                          [](double a, double b) { return a * b; });
    if (problem.y.type == Type::i32) return sum;
    const double shift = static_cast<double>(scales.x_zero[row]) * scales.w_sum[column];
    return scales.x[row] * scales.w[column] * static_cast<float>(sum - shift);
  }
  if (scales.w == nullptr) return dot(x, w);
  const auto groups = static_cast<std::size_t>(problem.scales_per_row());
  const std::size_t length = groups == 1 ? x.size() : kGroupColumns;
  float sum = 0;
  for (std::size_t group = 0; group < groups; ++group) {
    const std::size_t first = group * length;
    const std::size_t count = std::min(length, x.size() - first);
    sum +=
        scales.w[(column * groups) + group] * dot(x.subspan(first, count), w.subspan(first, count));
  }
  return scales.x == nullptr ? sum : scales.x[row] * sum;
}

double fp64_sum(const Operands& operands, std::size_t k, std::size_t row, std::size_t column) {
  const double* x = static_cast<const double*>(operands.x) + (row * k);
  return std::inner_product(x, x + k, static_cast<const double*>(operands.w) + (column * k), 0.0);
}

}  // namespace

void compute_on_host(const Problem& problem, const Operands& operands, const Dot& dot) {
  std::vector<float> x(elements(problem.m, problem.k));
  std::vector<float> w(elements(problem.n, problem.k));
  decode(operands.x, problem.x.type, x);
  decode(operands.w, problem.w.type, w);
  const auto k = static_cast<std::size_t>(problem.k);
  std::vector<double> y;
  for (std::size_t row = 0; row < x.size() / k; ++row) {
    for (std::size_t column = 0; column < w.size() / k; ++column) {
      double sum = problem.y.type == Type::f64
                       ? fp64_sum(operands, k, row, column)
                       : sum_of(problem, operands.scales, std::span(x).subspan(row * k, k),
                                std::span(w).subspan(column * k, k), row, column, dot);
      if (problem.epilogue.bias) sum += operands.bias[column];
      y.push_back(activate(problem.epilogue.activation, sum));
    }
  }
  if (problem.y.type == Type::f64) {
    std::ranges::copy(y, static_cast<double*>(operands.y));
  } else if (problem.y.type == Type::i32) {
    std::ranges::transform(y, static_cast<std::int32_t*>(operands.y),
                           [](double sum) { return static_cast<std::int32_t>(sum); });
  } else {
    encode(std::vector<float>(y.begin(), y.end()), problem.y.type, operands.y);
  }
}

Kernel& Stage::add(std::string name, std::vector<Behaviour> behaviours, Role role) {
  const auto configs = [this, behaviours = std::move(behaviours)](const Problem& problem, Device&) {
    std::vector<Config> all;
    for (const Behaviour& behaviour : behaviours) {
      const auto prepare = [this, behaviour, problem]() -> Launch {
        return [this, behaviour, problem, calls = std::make_shared<int>()](const Operands& operands,
                                                                           Stream) {
          const auto compute = [&] { compute_on_host(problem, operands, behaviour.dot); };
          behaviour.around ? behaviour.around(problem, operands, (*calls)++, compute) : compute();
          device.spend(behaviour.seconds);
        };
      };
      all.push_back({behaviour.label, behaviour.unit, prepare, nullptr, behaviour.capturable});
    }
    return all;
  };
  return kernels.emplace_back(Kernel{
      .name = std::move(name),
      .role = role,
      .precisions = {"fp32", "tf32", "fp16", "bf16"},
      .supports = [](const Problem& problem, const DeviceInfo&) { return needs_plain(problem); },
      .configs = configs});
}

Run Stage::run(Case study) {
  return Session(device, {.warning = [&](std::string_view text) { warnings.emplace_back(text); }})
      .run(std::move(study));
}

std::vector<Row> Stage::run(const Shape& shape, const std::string& precision) {
  options.precisions = {precision};
  return run(plan_shapes({&shape, 1}, options, device, kernels)).rows;
}

std::vector<Type> Stage::output_types(const MlpOptions& mlp) {
  std::vector<Type> types;
  Kernel spy = kernels.back();
  spy.configs = [&](const Problem& problem, Device&) {
    types.push_back(problem.y.type);
    return kernels.back().configs(problem, device);
  };
  run(plan_mlp(mlp, options, device, {&spy, 1}));
  return types;
}

}  // namespace gemmscope::test
