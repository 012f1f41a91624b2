#pragma once

// Runs every configuration of a kernel on one problem, under the checks that a study makes.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/kernel.hpp"

namespace gemmscope::test {

enum class Data : std::uint8_t {
  integers,  ///< From -2 to 2, whose sums must be exact.
  normal,
  positive,  ///< From 0 to 1, so that truncation and a stalled sum show.
  ones,
};

struct Findings {
  Refusal refusal;
  int configurations = 0;           ///< How many ran.
  std::vector<std::string> faults;  ///< Each names the kernel, its label and the problem.
};

/// `vendors` give the FP32 reference where there are too many elements for FP64.
Findings examine(const Kernel& kernel, Device& device, std::span<const Kernel* const> vendors,
                 std::span<const Problem> layers, Data data);

std::string describe(std::span<const Problem> layers, Data data);

}  // namespace gemmscope::test
