#pragma once

#include <cstdint>

#include "core/device_info.hpp"

namespace gemmscope::cpu {

/// The instruction sets that differ in how fast they multiply. Each includes those before it.
enum class Isa : std::uint8_t { baseline, avx, avx2, avx512, avx512_vnni, avx512_bf16, amx };

/// The best that oneDNN will use, which ONEDNN_MAX_CPU_ISA or the operating system may hold below
/// what the processor has.
Isa effective_isa();

DeviceInfo describe(Isa isa, int threads);

}  // namespace gemmscope::cpu
