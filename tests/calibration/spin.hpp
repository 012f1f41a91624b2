#pragma once

namespace gemmscope::test {

/// Enqueues a kernel that keeps the GPU busy for that many ticks of the SM clock.
void spin_gpu(long long cycles, void* stream);

}  // namespace gemmscope::test
