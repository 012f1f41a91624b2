#include "cases/gemm/case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/padding.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope {

std::vector<Row> try_padding(const Run& run, StudyOptions options, Device& device,
                                const Warn& warn, std::span<const Kernel> kernels) {
  const Workload twins{.title = "padded", .items = worth_padding(run)};
  const bool all_kernels = options.kernels.empty();
  std::erase_if(options.kernels, [&](const std::string& name) {
    return std::ranges::count(kernels, name, &Kernel::name) == 0;
  });
  if (twins.items.empty() || (options.kernels.empty() && !all_kernels) || os::interrupted()) {
    return {};
  }
  options.precisions.clear();
  options.filter.clear();
  options.energy = false;
  options.goal = Goal::time;
  try {
    const Plan plan = plan_workloads({&twins, 1}, options, device, kernels);
    return run_study(plan, device).rows;
  } catch (const InputError& error) {
    warn(fmt::format("padding was not tried: {}", error.what()));
    return {};
  }
}

}  // namespace gemmscope
