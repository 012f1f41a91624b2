// Usage: gemmscope_chain RUN.json
// Shows whether the rows of a run predict a real job. The bf16 GEMMs of each of its lists run as
// one chain, six deep, where an element-wise kernel makes each X from the Y before. One chain has
// the configurations of the vendor's fastest rows, and another those of our fastest unpacked ones.
// It prints CSV: the two chains' times for one pass, their ratio, and the ratio of the summed rows.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <map>

#include "analysis/rows.hpp"
#include "calibration/elementwise.hpp"
#include "core/errors.hpp"
#include "core/kernel.hpp"
#include "core/numeric/statistics.hpp"
#include "cuda/open.hpp"
#include "io/results/results.hpp"
#include "measure/bursts.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope::test {
namespace {

constexpr int kDepth = 6;

/// Copies of random bf16 matrices, which take long to draw.
class RandomMatrices {
 public:
  explicit RandomMatrices(Device& device) : device_(&device) {}

  Buffer copy(std::int64_t rows, std::int64_t columns) {
    Buffer& drawn = drawn_[{rows, columns}];
    if (!drawn) drawn = make_layer(*device_, rows, columns, Fill::normal, 1).w.data;
    const Buffer narrow = device_->allocate(2 * elements(rows, columns));
    device_->convert(narrow.get(), Type::bf16, drawn.get(), Type::f32, elements(rows, columns));
    return narrow;
  }

 private:
  Device* device_;
  std::map<std::pair<std::int64_t, std::int64_t>, Buffer> drawn_;
};

/// The operands of a chain. Each layer has weights of its own, so none is found in the cache.
struct Job {
  std::vector<Problem> problems;
  std::vector<Buffer> weights;
  Buffer x;
  Buffer y;
};

Job job_of(const Workload& list, RandomMatrices& random) {
  Job job;
  std::int64_t widest = 0;
  for (const Item& item : list.items) {
    const Problem& problem =
        job.problems.emplace_back(problem_of(item.gemm, precision_named("bf16")));
    widest = std::max({widest, problem.n, problem.k});
  }
  for (int layer = 0; layer < kDepth; ++layer) {
    for (const Problem& problem : job.problems)
      job.weights.push_back(random.copy(problem.n, problem.k));
  }
  job.x = random.copy(job.problems.front().m, widest);
  job.y = random.copy(job.problems.front().m, widest);
  return job;
}

const Row& fastest_row(const Run& run, const Problem& problem, bool vendor) {
  const Row* best = fastest(run.rows, [&](const Row& row) {
    return row.gemm() == problem.gemm() && row.precision == "bf16" && row.vendor == vendor &&
           !row.is_packed();
  });
  if (best == nullptr) throw InputError(fmt::format("the run lacks a row of {}", problem.key()));
  return *best;
}

Launch launch_of(const Row& row, const Problem& problem, Device& device) {
  for (const Kernel& kernel : registered_kernels()) {
    if (kernel.name != row.kernel) continue;
    for (const Config& config : kernel.configs(problem, device)) {
      if (config.label == row.label) return config.prepare();
    }
  }
  throw InputError(fmt::format("this GPU lacks {} [{}]", row.name(), row.label));
}

struct Chain {
  Burst burst;
  double rows_us = 0;
  std::vector<double> samples_us;
};

Chain chain_of(const Job& job, const Run& run, bool vendor, Device& device) {
  Chain chain;
  std::vector<Launch> launches;
  for (const Problem& problem : job.problems) {
    const Row& row = fastest_row(run, problem, vendor);
    chain.rows_us += row.time_us();
    launches.push_back(launch_of(row, problem, device));
  }
  const Call call = [&job, launches](int index, Stream stream) {
    const auto i = static_cast<std::size_t>(index);
    const Problem& next = job.problems[(i + 1) % launches.size()];
    launches[i % launches.size()]({.x = job.x.get(), .w = job.weights[i].get(), .y = job.y.get()},
                                  stream);
    elementwise(job.x.get(), job.y.get(), next.m * next.k, stream);
  };
  chain.burst = device.record(call, static_cast<int>(job.weights.size()), {.cold = true});
  return chain;
}

void compare_chains(const Run& run) {
  const auto device = open_cuda_device(0);
  RandomMatrices random(*device);
  fmt::print("list,vendor_us,ours_us,chain_ratio,rows_ratio\n");
  for (const Workload& list : run.workloads) {
    const Job job = job_of(list, random);
    std::array chains{chain_of(job, run, true, *device), chain_of(job, run, false, *device)};
    for (int sample = 0; sample < 31; ++sample) {
      for (Chain& chain : chains) {
        const double seconds = chain.burst();
        chain.samples_us.push_back(1e6 * seconds / kDepth);
        rest_after(*device, seconds);
      }
    }
    const double vendor = median(chains[0].samples_us);
    const double ours = median(chains[1].samples_us);
    fmt::print("{},{:.2f},{:.2f},{:.3f},{:.3f}\n", list.title, vendor, ours, vendor / ours,
               chains[0].rows_us / chains[1].rows_us);
  }
}

}  // namespace
}  // namespace gemmscope::test

int main(int argc, char** argv) try {
  if (argc != 2) throw gemmscope::InputError("usage: gemmscope_chain RUN.json");
  gemmscope::test::compare_chains(gemmscope::read_run(argv[1]));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
