#pragma once

#include "study/study.hpp"

namespace gemmscope {

/// Throws InputError, with the bytes needed and free, if a group of the plan cannot fit in the
/// memory of the device, or its checks in that of the host.
void check_memory(const Plan& plan, Device& device);

}  // namespace gemmscope
