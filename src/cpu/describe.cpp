#include "cpu/describe.hpp"

#include <fmt/format.h>
#include <oneapi/dnnl/dnnl.h>

#include <array>
#include <charconv>
#include <string_view>

#include "core/errors.hpp"
#include "os/os.hpp"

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
    IsaRow{Isa::avx512_vnni, "AVX-512 VNNI", dnnl_cpu_isa_avx512_core_vnni},
    IsaRow{Isa::avx512_bf16, "AVX-512 BF16", dnnl_cpu_isa_avx512_core_bf16},
    IsaRow{Isa::amx, "AMX", dnnl_cpu_isa_avx512_core_amx},
};

std::size_t cache_bytes() {
  constexpr const char* kVariable = "GEMMSCOPE_CPU_CACHE_MIB";
  constexpr std::size_t kMostMib = 4096;
  constexpr std::size_t kUsualBytes = std::size_t{32} << 20U;
  const std::string stated = os::get_env(kVariable).value_or("");
  if (stated.empty()) {
    const std::size_t found = os::last_level_cache_bytes();
    return found > 0 ? found : kUsualBytes;
  }
  const char* end = stated.data() + stated.size();
  std::size_t mib = 0;
  if (std::from_chars(stated.data(), end, mib).ptr != end || mib < 1 || mib > kMostMib) {
    throw InputError(fmt::format("{} must be a whole number from 1 to {}", kVariable, kMostMib));
  }
  return mib << 20U;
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

DeviceInfo describe(Isa isa, int threads) {
  const dnnl_version_t& version = *dnnl_version();
  DeviceInfo info{.backend = Backend::cpu,
                  .name = os::cpu_name(),
                  .instruction_set = std::string(kIsas.at(static_cast<std::size_t>(isa)).name),
                  .cores = threads,
                  .memory_bytes = os::total_memory_bytes(),
                  .cache_bytes = cache_bytes(),
                  .units = {Unit::fp32},
                  .versions = {{"onednn_version", fmt::format("{}.{}.{}", version.major,
                                                              version.minor, version.patch)}}};
  if (isa >= Isa::avx512_bf16) info.units.push_back(Unit::tensor_bf16);
  if (isa >= Isa::avx512_vnni) info.units.push_back(Unit::tensor_int8);
  return info;
}

}  // namespace gemmscope::cpu
