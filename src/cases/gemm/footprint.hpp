#pragma once

#include "cases/gemm/study.hpp"

namespace gemmscope {

/// Marks the groups that cannot fit in the memory of the device, or their checks in that of the
/// host. Throws InputError, with the bytes needed and free, if that is all of them or one of an
/// MLP.
void check_memory(Plan& plan, Device& device);

}  // namespace gemmscope
