#include "cpu/ceilings.hpp"

#include <algorithm>
#include <functional>
#include <latch>
#include <numeric>
#include <vector>

#include "core/parallel.hpp"
#include "core/statistics.hpp"
#include "cpu/loops.hpp"

namespace gemmscope::cpu {
namespace {

constexpr double kSecondsPerCeiling = 0.1;
constexpr std::size_t kSliceBytes = std::size_t{1} << 20U;

/// Does slice number `index` of one thread's work, and returns how much work that was.
using Slice = std::function<double(std::size_t thread, std::size_t index)>;

/// Work per second, of all threads together. Each thread counts with the median of its many short
/// slices, so the few during which another process had the core do not lower the ceiling.
double total_rate(Device& device, const Slice& slice) {
  const auto threads = static_cast<std::size_t>(device.info().cores);
  std::vector<double> medians(threads);
  std::latch ready(device.info().cores);
  on_threads(threads, [&](std::size_t thread) {
    std::vector<double> rates;
    ready.arrive_and_wait();
    const double deadline = device.now() + kSecondsPerCeiling;
    do {
      const double start = device.now();
      const double work = slice(thread, rates.size());
      rates.push_back(work / (device.now() - start));
    } while (device.now() < deadline);
    medians[thread] = median(rates);
  });
  return std::reduce(medians.begin(), medians.end());
}

Peak multiply_ceiling(Device& device, MultiplyLoop loop) {
  return {.tflops = total_rate(device, [loop](std::size_t, std::size_t) { return loop(); }) / 1e12};
}

double dram_gbps(Device& device) {
  const DeviceInfo& info = device.info();
  const auto threads = static_cast<std::size_t>(info.cores);
  // A processor of several dies has a last-level cache on each, so more threads need more memory.
  const std::size_t wanted = std::max(8 * info.cache_bytes, 32 * kSliceBytes * threads);
  const std::size_t slices =
      ceil_div(std::min(wanted, device.free_bytes() / 2), threads * kSliceBytes);
  const std::size_t bytes = threads * slices * kSliceBytes;
  const Buffer memory = device.allocate(bytes);
  // Pages that were never written are all the same page of zeros, which stays in the cache.
  device.fill(memory.get(), std::byte{1}, bytes);
  const auto read_slice = [&](std::size_t thread, std::size_t index) {
    read_lines({memory.get() + (thread * slices + index % slices) * kSliceBytes, kSliceBytes});
    return static_cast<double>(kSliceBytes);
  };
  return total_rate(device, read_slice) / 1e9;
}

}  // namespace

Peaks measure_ceilings(Device& device, Isa isa) {
  Peaks ceilings{.measured = true, .dram_gbps = dram_gbps(device)};
  ceilings.compute[Unit::fp32] = multiply_ceiling(device, fp32_loop(isa));
  if (const MultiplyLoop loop = bf16_loop(isa)) {
    ceilings.compute[Unit::tensor_bf16] = multiply_ceiling(device, loop);
  }
  return ceilings;
}

}  // namespace gemmscope::cpu
