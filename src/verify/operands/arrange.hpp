#pragma once

// A batch, or another layout, has the answer of one plain product of all its Xs by a single W. So
// the references and checks serve it unchanged, and only what a kernel is given differs.
//
// Each product gets a W of its own by having K turned round by its number, in X and W alike. That
// leaves every sum its terms, and a kernel that takes the wrong W gets wrong ones.

#include "core/device.hpp"
#include "core/problem.hpp"

namespace gemmscope {

/// Both work in place, on device memory that starts with the operand of `problem.flat()` and has
/// room for that of `problem`.
void arrange_x(Device& device, const Problem& problem, void* x);
void arrange_w(Device& device, const Problem& problem, void* w);

}  // namespace gemmscope
