#pragma once

// Stand-ins on the CPU for what only a GPU has: GEMMs in every precision, and a fused update.

#include <gtest/gtest.h>

#include <functional>
#include <numeric>
#include <vector>

#include "cases/train/case.hpp"
#include "cases/train/method.hpp"
#include "core/host_transfers.hpp"
#include "core/numeric/codec.hpp"
#include "core/numeric/numbers.hpp"
#include "io/tensors/network.hpp"
#include "support/devices.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {

/// Sees each GEMM once it is done.
using After = std::function<void(const Problem&, const Operands&)>;

/// As a Tensor Core treats FP32 operands.
inline float truncating_dot(std::span<const float> x, std::span<const float> w) {
  const auto cut = [](float value) { return float_of(word_of(value) & ~0x1FFFU); };
  float sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += cut(x[i]) * cut(w[i]);
  return sum;
}

/// Copies between a matrix in any layout and one that is dense with its rows along K.
inline Rearrangement to_dense(const Storage& storage, const Operand& operand) {
  return {.rows = storage.rows,
          .columns = storage.columns,
          .element_bytes = size_of(operand.type),
          .from = {0, storage.pitch, 1},
          .to = operand.transposed ? ElementSteps{0, 1, storage.rows}
                                   : ElementSteps{0, storage.columns, 1}};
}

/// As `compute_on_host`, in any layout and with C.
inline void multiply_on_host(const Problem& problem, const Operands& operands, Device& host) {
  const Gemm gemm = problem.gemm();
  const auto dense = [&](const void* data, const Rearrangement& how) {
    std::vector<std::byte> bytes(elements(how.rows, how.columns) * how.element_bytes);
    host.rearrange(bytes.data(), data, how);
    return bytes;
  };
  Rearrangement of_y = to_dense(gemm.y_storage(), problem.y);
  const auto x = dense(operands.x, to_dense(gemm.x_storage(), problem.x));
  const auto w = dense(operands.w, to_dense(gemm.w_storage(), problem.w));
  auto y = dense(operands.y, of_y);
  compute_on_host(problem, {x.data(), w.data(), operands.bias, y.data(), operands.scales},
                  problem.x.type == Type::tf32 ? truncating_dot : fp32_dot);
  if (problem.epilogue.add) {
    const std::span sums(reinterpret_cast<float*>(y.data()), elements(problem.m, problem.n));
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] += static_cast<const float*>(operands.c)[i];
  }
  std::swap(of_y.from, of_y.to);
  host.rearrange(operands.y, y.data(), of_y);
}

inline Kernel host_kernel(std::string name, const After& after = {}) {
  const auto configs = [after](const Problem& problem, Device& host) {
    const Launch launch = [after, problem, &host](const Operands& operands, Stream) {
      multiply_on_host(problem, operands, host);
      if (after) after(problem, operands);
    };
    return std::vector<Config>{
        {"host", problem.precision->unit, [launch] { return Launch(launch); }}};
  };
  return {.name = std::move(name),
          .backend = Backend::cpu,
          .precisions = {"fp32", "tf32", "fp16", "bf16", "fp8", "fp8-e5m2"},
          .supports = [](const Problem&, const DeviceInfo&) { return Refusal(); },
          .configs = configs};
}

inline LabelledWork host_fused_update(const FusedUpdate& update, Device& device) {
  const auto gradient = std::make_shared<std::vector<float>>(update.weights.count);
  const Work adam = step_ops(Backend::cpu)
                        .adam(update.weights, gradient->data(), update.adam, update.state, device);
  return {"host", [update, gradient, adam, &device](Stream stream) {
            Operands operands = update.operands;
            operands.y = gradient->data();
            multiply_on_host(update.gradient, operands, device);
            for (float& value : *gradient) value = round_to(Type::bf16, value);
            adam(stream);
          }};
}

/// The device's own, which on the CPU gain a fused update.
inline StepOps ops_with_stand_ins(Backend backend) {
  StepOps ops = step_ops(backend);
  if (backend != Backend::cpu) return ops;
  ops.refuses_fused = [](const Problem&, const DeviceInfo&) { return Refusal(); };
  ops.fused_update = host_fused_update;
  return ops;
}

inline int count_right(const Network& network, const Images& images) {
  int right = 0;
  std::vector<float> x(network.features);
  for (std::size_t i = 0; i < images.count(); ++i) {
    std::ranges::transform(std::span(images.pixels).subspan(i * x.size(), x.size()), x.begin(),
                           Normalization{*network.mean, *network.std});
    std::vector<float> logits = network.b2;
    for (std::size_t j = 0; j < network.b1.size(); ++j) {
      const float sum = std::transform_reduce(x.data(), x.data() + x.size(),
                                              &network.w1[j * x.size()], network.b1[j]);
      for (std::size_t c = 0; c < logits.size(); ++c) {
        logits[c] += std::max(sum, 0.0F) * network.w2[(c * network.b1.size()) + j];
      }
    }
    right += std::ranges::max_element(logits) - logits.begin() == images.labels[i] - 1 ? 1 : 0;
  }
  return right;
}

/// A test on a real device. On the CPU, `wgmma` and `fused` are stand-ins.
class OnDevice : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    const RealDevice& real = real_device(GetParam());
    if (!real.device) GTEST_SKIP() << real.why_absent;
    device = real.device.get();
    ops = ops_with_stand_ins(GetParam());
    kernels = registered_kernels();
    std::erase_if(kernels, [](const Kernel& kernel) { return kernel.backend != GetParam(); });
    if (GetParam() != Backend::cpu) return;
    kernels.push_back(host_kernel("wgmma"));
    kernels.push_back({.name = "fused", .backend = Backend::cpu});
  }

  /// All but the lessons.
  [[nodiscard]] std::vector<Method> methods_for(const StepShape& shape,
                                                const Precision& precision) const {
    std::vector<Method> methods = methods_of(kernels, ops);
    std::erase_if(methods, [&](const Method& method) {
      // cuBLASLt has FP8 kernels only for rows that are multiples of 16 bytes.
      const bool declines = method.gemms->role == Role::vendor && precision.scales_x() &&
                            (shape.features % 16 != 0 || shape.hidden % 16 != 0);
      return method.gemms->role == Role::lesson || declines ||
             refusal_of(method, shape, precision, device->info());
    });
    return methods;
  }

  Device* device = nullptr;
  StepOps ops;
  std::vector<Kernel> kernels;
};

inline std::string backend_name(const testing::TestParamInfo<Backend>& test) {
  return test.param == Backend::cpu ? "cpu" : "cuda";
}

}  // namespace gemmscope::test
