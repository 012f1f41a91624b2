#include "cpu/describe.hpp"

#include <fmt/format.h>
#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "core/os.hpp"

namespace gemmscope::cpu {
namespace {

struct IsaRow {
  Isa isa;
  std::string_view name;
  unsigned bits;  ///< oneDNN's value for a set holds the bits of every set that it includes.
};

// In the order of the enumeration.
constexpr std::array kIsas{
    IsaRow{Isa::baseline, "128-bit vectors", 0},
    IsaRow{Isa::avx, "AVX", dnnl_cpu_isa_avx},
    IsaRow{Isa::avx2, "AVX2", dnnl_cpu_isa_avx2},
    IsaRow{Isa::avx512, "AVX-512", dnnl_cpu_isa_avx512_core},
    IsaRow{Isa::avx512_bf16, "AVX-512 BF16", dnnl_cpu_isa_avx512_core_bf16},
    IsaRow{Isa::amx, "AMX", dnnl_cpu_isa_avx512_core_amx},
};

/// A function of whichever OpenMP runtime oneDNN brought into the process; null if it uses none.
/// Linking to a runtime here could load a second one, whose settings oneDNN would never see.
template <typename Function>
Function* openmp_function(const char* name) {
  return reinterpret_cast<Function*>(os::find_symbol(os::load_library(nullptr), name));
}

/// Under OMP_PROC_BIND the runtime binds this thread to one place as it loads. The process would
/// then seem to have one core, and the threads that measure ceilings would all inherit it.
void unbind_this_thread() {
  auto* places = openmp_function<int()>("omp_get_num_places");
  auto* size_of_place = openmp_function<int(int)>("omp_get_place_num_procs");
  auto* read_place = openmp_function<void(int, int*)>("omp_get_place_proc_ids");
  if (places == nullptr || size_of_place == nullptr || read_place == nullptr) return;
  std::vector<int> cpus;
  for (int place = 0; place < places(); ++place) {
    const std::size_t known = cpus.size();
    cpus.resize(known + static_cast<std::size_t>(size_of_place(place)));
    read_place(place, cpus.data() + known);
  }
  if (!cpus.empty()) os::run_on_cpus(cpus);
}

}  // namespace

Isa effective_isa() {
  const auto bits = static_cast<unsigned>(dnnl_get_effective_cpu_isa());
  Isa best = Isa::baseline;
  for (const IsaRow& row : kIsas) {
    if ((bits & row.bits) == row.bits) best = row.isa;
  }
  return best;
}

int limit_threads() {
  unbind_this_thread();
  auto* get = openmp_function<int()>("omp_get_max_threads");
  auto* set = openmp_function<void(int)>("omp_set_num_threads");
  if (get == nullptr || set == nullptr) return os::usable_cpus();
  // OpenMP counts the host's cores, and its spinning threads would use up a container's quota.
  const int threads = std::min(get(), os::usable_cpus());
  set(threads);
  return threads;
}

DeviceInfo describe(Isa isa, int threads) {
  constexpr std::size_t kUsualCacheBytes = std::size_t{32} << 20U;
  const std::size_t cache_bytes = os::last_level_cache_bytes();
  const dnnl_version_t& version = *dnnl_version();
  DeviceInfo info{.backend = Backend::cpu,
                  .name = os::cpu_name(),
                  .instruction_set = std::string(kIsas.at(static_cast<std::size_t>(isa)).name),
                  .cores = threads,
                  .memory_bytes = os::total_memory_bytes(),
                  .cache_bytes = cache_bytes > 0 ? cache_bytes : kUsualCacheBytes,
                  .units = {Unit::fp32},
                  .versions = {{"onednn_version", fmt::format("{}.{}.{}", version.major,
                                                              version.minor, version.patch)}}};
  if (isa >= Isa::avx512_bf16) info.units.push_back(Unit::tensor_bf16);
  return info;
}

}  // namespace gemmscope::cpu
