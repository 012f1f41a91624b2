#pragma once

// Each registered kernel in each of its precisions, as a test's parameter.

#include <ostream>
#include <vector>

#include "core/kernel.hpp"

namespace gemmscope::test {

struct Subject {
  const Kernel* kernel;
  const Precision* precision;
};

/// KERNEL_PRECISION, as a test's name may hold it.
std::ostream& operator<<(std::ostream& out, const Subject& subject);

std::vector<Subject> subjects(bool gemms_only);

/// The layers with their rows wrapped around into what the kernel takes.
std::vector<Problem> within_rows_of(const Kernel& kernel, std::vector<Problem> layers);

/// Why the device cannot run the subject on any problem.
Refusal lacks_instructions(const Subject& subject, const DeviceInfo& device);

}  // namespace gemmscope::test
