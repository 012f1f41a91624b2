#pragma once

#include <cstdint>

namespace gemmscope::test {

/// Enqueues `to = clamp(from, -1, 1) + 1/4` on so many bf16 numbers, a multiple of 8.
void elementwise(void* to, const void* from, std::int64_t count, void* stream);

}  // namespace gemmscope::test
