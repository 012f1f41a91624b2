#include "gemmscope/gemm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <stdexcept>

#include "core/errors.hpp"
#include "core/kernel.hpp"
#include "cuda/open.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope {
namespace {

/// The others need scales, or weights that are packed ahead of time.
constexpr std::array<std::string_view, 5> kPrecisions{"fp32", "fp32-split", "tf32", "fp16", "bf16"};
constexpr std::uintptr_t kAlignment = 256;

Problem checked_problem(std::int64_t m, std::int64_t n, std::int64_t k, std::string_view name) {
  if (std::min({m, n, k}) < 1 || std::max({m, n, k}) > kLongestSide) {
    throw std::invalid_argument(
        fmt::format("each side of {}x{}x{} must be from 1 to {}", m, n, k, kLongestSide));
  }
  if (std::ranges::count(kPrecisions, name) == 0) {
    throw std::invalid_argument(
        fmt::format("the precision '{}' is none of {}", name, fmt::join(kPrecisions, ", ")));
  }
  Problem problem = problem_of({{m, n, k}}, precision_named(name));
  problem.live = true;
  return problem;
}

/// Plans share a Device, which holds twice the L2 cache's size.
std::shared_ptr<Device> current_device(int gpu) {
  if (gpu < 0) throw std::invalid_argument(fmt::format("there is no GPU {}", gpu));
  static std::map<int, std::weak_ptr<Device>> opened;
  std::shared_ptr<Device> device = opened[gpu].lock();
  if (!device) opened[gpu] = device = open_cuda_device(gpu);
  cuda::check(cudaSetDevice(gpu), "cudaSetDevice");
  return device;
}

}  // namespace

struct GemmPlan::State {
  std::shared_ptr<Device> device;
  std::string label;
  Launch launch;
};

GemmPlan::GemmPlan(std::int64_t m, std::int64_t n, std::int64_t k, std::string_view precision,
                   int gpu)
    : state_(std::make_unique<State>()) {
  const Problem problem = checked_problem(m, n, k, precision);
  static std::mutex planning;
  const std::scoped_lock lock(planning);
  state_->device = current_device(gpu);
  Device& device = *state_->device;
  const Kernel* kernel = best_own_kernel(problem, device.info());
  if (kernel == nullptr) {
    throw Unsupported(
        fmt::format("no kernel runs {}x{}x{} in {} on {}", m, n, k, precision, device.info().name));
  }
  const Config config = kernel->configs(problem, device).front();
  state_->label = kernel->name + ' ' + config.label;
  state_->launch = config.prepare();
  // The workspace was cleared on another stream than the caller's.
  device.synchronize();
}

GemmPlan::~GemmPlan() = default;

void GemmPlan::run(const void* x, const void* w, void* y, void* stream) const {
  for (const void* matrix : {x, w, static_cast<const void*>(y)}) {
    if (matrix != nullptr && reinterpret_cast<std::uintptr_t>(matrix) % kAlignment == 0) continue;
    throw std::invalid_argument(
        fmt::format("X, W and Y must be aligned to {} bytes, and not null", kAlignment));
  }
  state_->launch({.x = x, .w = w, .y = y}, stream);
}

std::string GemmPlan::label() const { return state_->label; }

}  // namespace gemmscope
