#include "cpu/ceilings.hpp"

#include <algorithm>
#include <functional>
#include <latch>
#include <numeric>
#include <vector>

#include "core/numeric/statistics.hpp"
#include "core/parallel.hpp"
#include "cpu/loops.hpp"

namespace gemmscope::cpu {
namespace {

constexpr int kRounds = 5;
constexpr double kSecondsPerRound = 0.03;
constexpr std::size_t kSliceBytes = std::size_t{1} << 20U;

/// Does the next slice of one thread's work, and returns how much work that was.
using Slice = std::function<double(std::size_t thread)>;

/// Work per second, of all threads together. Each thread counts with the median of its many short
/// slices, so the few during which another process had the core do not lower the ceiling.
double total_rate(Device& device, const Slice& slice) {
  const auto threads = static_cast<std::size_t>(device.info().cores);
  std::vector<double> medians(threads);
  std::latch ready(device.info().cores);
  on_threads(threads, [&](std::size_t thread) {
    std::vector<double> rates;
    ready.arrive_and_wait();
    const double deadline = device.now() + kSecondsPerRound;
    do {
      const double start = device.now();
      const double work = slice(thread);
      rates.push_back(work / (device.now() - start));
    } while (device.now() < deadline);
    medians[thread] = median(rates);
  });
  return std::reduce(medians.begin(), medians.end());
}

/// Reads memory that no cache can hold, and counts the bytes.
Slice dram_slices(Device& device) {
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
  // Each thread goes on from where its last round stopped, since the rest was read longer ago.
  return [memory, slices, done = std::vector<std::size_t>(threads)](std::size_t thread) mutable {
    const std::size_t slice = thread * slices + done[thread]++ % slices;
    read_lines({memory.get() + slice * kSliceBytes, kSliceBytes});
    return static_cast<double>(kSliceBytes);
  };
}

}  // namespace

Peaks measure_ceilings(Device& device, Isa isa) {
  Peaks ceilings{.measured = true};
  const Slice read = dram_slices(device);
  const auto raise = [&](Unit unit, MultiplyLoop loop) {
    double& tflops = ceilings.compute[unit].tflops;
    tflops = std::max(tflops, total_rate(device, [loop](std::size_t) { return loop(); }) / 1e12);
  };
  // A virtual machine's threads may share a core for a while, which it cannot see. The best of
  // several rounds, spread out in time, keeps that from making true results look impossible.
  for (int round = 0; round < kRounds; ++round) {
    ceilings.dram_gbps = std::max(ceilings.dram_gbps, total_rate(device, read) / 1e9);
    raise(Unit::fp32, fp32_loop(isa));
    if (const MultiplyLoop loop = bf16_loop(isa)) raise(Unit::tensor_bf16, loop);
    if (const MultiplyLoop loop = int8_loop(isa)) raise(Unit::tensor_int8, loop);
  }
  return ceilings;
}

}  // namespace gemmscope::cpu
