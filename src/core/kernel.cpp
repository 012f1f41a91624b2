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

Registration::Registration(Kernel (*describe)()) noexcept {
  registry().push_back(describe());
  std::ranges::sort(registry(), {},
                    [](const Kernel& kernel) { return std::tie(kernel.rank, kernel.name); });
}

}  // namespace gemmscope
