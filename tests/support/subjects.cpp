#include "support/subjects.hpp"

#include <algorithm>

#include "cases/gemm/candidate.hpp"
#include "cases/gemm/study.hpp"
#include "cases/mlp/case.hpp"

namespace gemmscope::test {

std::ostream& operator<<(std::ostream& out, const Subject& subject) {
  std::string name = subject.kernel->name + '_' + std::string(subject.precision->name);
  std::ranges::replace(name, '-', '_');
  return out << name;
}

std::vector<Subject> subjects(bool gemms_only) {
  std::vector<Subject> all;
  for (const Kernel& kernel : registered_kernels()) {
    if (gemms_only && !kernel.configs) continue;
    for (const std::string& name : kernel.precisions)
      all.push_back({&kernel, &precision_named(name)});
  }
  return all;
}

std::vector<Problem> within_rows_of(const Kernel& kernel, std::vector<Problem> layers) {
  for (Problem& layer : layers) layer.m = ((layer.m - 1) % kernel.most_rows) + 1;
  return layers;
}

Refusal lacks_instructions(const Subject& subject, const DeviceInfo& device) {
  // Nothing else would make a kernel refuse so plain a problem.
  const Shape shape{std::min<std::int64_t>(128, subject.kernel->most_rows), 256, 128};
  const auto plain = subject.kernel->configs ? std::vector{problem_of({shape}, *subject.precision)}
                                             : mlp_layers(shape, 10, *subject.precision);
  return refusal_of(*subject.kernel, plain, device);
}

}  // namespace gemmscope::test
