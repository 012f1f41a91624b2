#include "cases/gemm/footprint.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "os/os.hpp"
#include "verify/operands/pool.hpp"

namespace gemmscope {
namespace {

// Sizes are doubles here, since a product of sides and bytes can pass 2^64.
double fp32_bytes(std::int64_t rows, std::int64_t columns) {
  return static_cast<double>(rows) * static_cast<double>(columns) * sizeof(float);
}

struct Footprint {
  double device = 0;
  double host = 0;
};

/// What a trial needs while it runs.
Footprint working_set(const Plan& plan, std::span<const Problem> layers) {
  const Precision& precision = *layers.front().precision;
  double operands = fp32_bytes(layers.front().rows(), layers.front().k);
  double outputs = 0;
  double packed = 0;
  for (const Problem& layer : layers) {
    operands += fp32_bytes(layer.batch * layer.n, layer.k);
    outputs += fp32_bytes(layer.rows(), layer.n);
    packed += packed_weight_bytes(layer);
  }
  double originals = operands;
  if (const auto& mlp = plan.mlp) {
    const std::int64_t batch = std::ranges::max(mlp->batches);
    originals = fp32_bytes(batch + mlp->hidden, mlp->features) +
                fp32_bytes(batch + mlp->classes, mlp->hidden);
    // Layer 2's input comes from a run of layer 1.
    outputs = std::max(outputs, fp32_bytes(layers.front().m, mlp->hidden));
  }
  // Beside the originals lies one working copy: the reference's in FP32, or else the kernels' and
  // what they pack. The host holds two references, and an output both as it is stored and as FP32.
  const double width = precision.operand == Type::f64 ? 2 : 1;
  Footprint needed{.device = originals + (width * (operands + outputs)) + packed,
                   .host = 3.5 * outputs};
  if (precision.scales_x()) {
    // X's codes, the hidden layer as it is quantized, and exact sums.
    needed.device += (fp32_bytes(layers.front().rows(), layers.front().k) / 4) + (2 * outputs);
    needed.host += outputs;
  }
  // Operands are arranged on the host, from one copy to another.
  if (!layers.front().is_plain()) needed.host += 2 * width * operands;
  return needed;
}

/// The same while a batch of the test images, which has an X of its own, is classified.
Footprint scoring_set(const Plan& plan, std::vector<Problem> layers) {
  for (Problem& layer : layers) layer.m = plan.mlp->scoring_batch();
  Footprint needed = working_set(plan, layers);
  needed.device += 2 * fp32_bytes(layers.front().m, layers.front().k);
  return needed;
}

Footprint footprint_of(const Plan& plan, const Group& group) {
  Footprint most;
  Footprint kept;  // From one trial to the next: quantized weights and emulated sums.
  const auto allow = [&](const Footprint& needed) {
    most = {std::max(most.device, needed.device), std::max(most.host, needed.host)};
  };
  for (const Trial& trial : group.trials) {
    allow(working_set(plan, trial.layers));
    if (group.case_name == "mlp" && plan.mlp->is_scored()) allow(scoring_set(plan, trial.layers));
    const Problem& first = trial.layers.front();
    const int block = first.w.scales.columns;
    if (first.precision->scales_w()) {
      kept.device +=
          fp32_bytes(first.n, first.k) * (0.25 + (1.0 / (block > 0 ? block : kGroupColumns)));
    }
    if (trial.emulated || first.precision->sparse()) kept.host += fp32_bytes(first.rows(), first.n);
  }
  return {most.device + kept.device, most.host + kept.host};
}

Refusal shortage(double needed, std::size_t free, std::string_view where) {
  if (needed <= static_cast<double>(free)) return std::nullopt;
  return fmt::format(
      "does not fit in {}: it needs {:.0f} bytes ({:.1f} GB) and {} ({:.1f} GB) are free", where,
      needed, needed / 1e9, free, static_cast<double>(free) / 1e9);
}

}  // namespace

void check_memory(Plan& plan, Device& device) {
  const std::size_t device_free = device.free_bytes();
  const std::size_t host_free = os::available_memory_bytes();
  // The largest is named, since the MLP's operands are sized by it.
  const Group* largest = nullptr;
  double most = 0;
  for (Group& group : plan.groups) {
    const Footprint needed = footprint_of(plan, group);
    Refusal& refusal = group.too_large;
    if (device.info().backend == Backend::cpu) {
      refusal = shortage(needed.device + needed.host, device_free, "memory");
    } else {
      refusal = shortage(needed.device, device_free, "the GPU's memory");
      if (!refusal) refusal = shortage(needed.host, host_free, "the host's memory");
    }
    if (!refusal && group.trials.front().layers.front().rows() > kLongestSide) {
      refusal = fmt::format("has more than {} rows in all", kLongestSide);
    }
    if (!refusal || needed.device <= most) continue;
    largest = &group;
    most = needed.device;
  }
  const auto fits = [](const Group& group) { return !group.too_large; };
  if (largest != nullptr && (plan.mlp || std::ranges::none_of(plan.groups, fits))) {
    throw InputError(
        fmt::format("{}/{} {}", largest->case_name, largest->size, largest->too_large.value()));
  }
}

}  // namespace gemmscope
