#include "support/planted.hpp"

#include <algorithm>
#include <memory>

#include "core/numbers.hpp"
#include "study/matrix.hpp"

namespace gemmscope::test {

float fp32_dot(std::span<const float> x, std::span<const float> w) {
  float sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum = static_cast<float>((double{x[i]} * w[i]) + sum);
  return sum;
}

void compute_on_host(const Problem& problem, const Operands& operands, const Dot& dot) {
  std::vector<float> x(elements(problem.m, problem.k));
  std::vector<float> w(elements(problem.n, problem.k));
  decode(operands.x, problem.precision->operand, x);
  decode(operands.w, problem.precision->operand, w);
  const auto k = static_cast<std::size_t>(problem.k);
  std::vector<float> y;
  for (std::size_t row = 0; row < x.size() / k; ++row) {
    for (std::size_t column = 0; column < w.size() / k; ++column) {
      float sum = dot(std::span(x).subspan(row * k, k), std::span(w).subspan(column * k, k));
      if (problem.epilogue != Epilogue::none) sum += operands.bias[column];
      y.push_back(problem.epilogue == Epilogue::bias_relu ? std::max(sum, 0.0F) : sum);
    }
  }
  encode(y, problem.output, operands.y);
}

Kernel& Stage::add(std::string name, std::vector<Behaviour> behaviours, Role role) {
  const auto configs = [this, behaviours = std::move(behaviours)](const Problem& problem, Device&) {
    std::vector<Config> all;
    for (const Behaviour& behaviour : behaviours) {
      const auto prepare = [this, behaviour, problem](std::span<const Operands>) -> Launch {
        return [this, behaviour, problem, calls = std::make_shared<int>()](const Operands& operands,
                                                                           Stream) {
          const auto compute = [&] { compute_on_host(problem, operands, behaviour.dot); };
          behaviour.around ? behaviour.around(problem, operands, (*calls)++, compute) : compute();
          device.spend(behaviour.seconds);
        };
      };
      all.push_back({behaviour.label, behaviour.unit, prepare});
    }
    return all;
  };
  return kernels.emplace_back(
      Kernel{.name = std::move(name),
             .role = role,
             .precisions = {"fp32", "tf32", "fp16", "bf16"},
             .supports = [](const Problem&, const DeviceInfo&) { return Refusal(); },
             .configs = configs});
}

Run Stage::run(const Plan& plan) {
  return run_study(plan, device,
                   {.warning = [&](std::string_view text) { warnings.emplace_back(text); }});
}

std::vector<Result> Stage::run(const Shape& shape, const std::string& precision) {
  options.precisions = {precision};
  return run(plan_shapes({&shape, 1}, options, device, kernels)).results;
}

}  // namespace gemmscope::test
