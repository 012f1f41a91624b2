#include "core/kernel.hpp"

#include <algorithm>
#include <tuple>

namespace gemmscope {
namespace {

// A function, since registrations run during static initialization in any order.
std::vector<Kernel>& registry() {
  static std::vector<Kernel> kernels;
  return kernels;
}

}  // namespace

const std::vector<Kernel>& registered_kernels() { return registry(); }

const Kernel* best_own_kernel(const Problem& problem, const DeviceInfo& device) {
  const Kernel* best = nullptr;
  for (const Kernel& kernel : registry()) {
    const bool ours = kernel.backend == device.backend && kernel.role == Role::tuned;
    const bool takes = kernel.configs && (problem.pitch == 0 || kernel.takes_pitch) &&
                       std::ranges::count(kernel.precisions, problem.precision->name) > 0;
    if (ours && takes && !kernel.supports(problem, device)) best = &kernel;
  }
  return best;
}

Registration::Registration(Kernel (*describe)()) noexcept {
  registry().push_back(describe());
  std::ranges::sort(registry(), {},
                    [](const Kernel& kernel) { return std::tie(kernel.rank, kernel.name); });
}

}  // namespace gemmscope
