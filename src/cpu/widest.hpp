#pragma once

namespace gemmscope::cpu {

#ifdef __x86_64__
template <typename Loop>
[[gnu::target("avx512f,avx512bw,avx512vl"), gnu::flatten]] void in_avx512(const Loop& loop) {
  loop();
}
#endif

/// Runs `loop`, compiled for AVX-512 if the processor has that. Every one with bf16 or int8 rows
/// does.
template <typename Loop>
void in_widest_vectors(const Loop& loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    in_avx512(loop);
    return;
  }
#endif
  loop();
}

}  // namespace gemmscope::cpu
