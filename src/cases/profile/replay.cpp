// The study makes the operands as it always does, and is given kernels that launch as soon as they
// are prepared. They then decline the problem, so that nothing is warmed up, checked or timed.

#include "cases/profile/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "core/errors.hpp"
#include "core/host_transfers.hpp"

namespace gemmscope {
namespace {

template <typename Data>
std::vector<BasicConfig<Data>> launching_once(std::vector<BasicConfig<Data>> configs,
                                              const std::string& label, const std::string& row,
                                              bool ends_call, Device& device) {
  std::erase_if(configs, [&](const BasicConfig<Data>& config) { return config.label != label; });
  for (BasicConfig<Data>& config : configs) {
    config.prepare = [prepare = config.prepare, row, ends_call,
                      &device](std::span<const Data> sets) {
      auto launch = prepare(sets);
      device.synchronize();
      std::optional<Range> outer;
      std::optional<Range> inner;
      if (HostTransfers* transfers = device.host_transfers()) {
        outer.emplace(*transfers, kProfileRange);
        inner.emplace(*transfers, row.c_str());
      }
      launch(sets.front(), device.stream());
      device.synchronize();
      if (ends_call) throw Unsupported("it has been profiled");
      return launch;
    };
  }
  return configs;
}

/// An MLP of two calls is labelled "FIRST + SECOND".
std::string layer_label(const std::string& label, std::size_t layers, bool last) {
  constexpr std::string_view kJoint = " + ";
  const std::size_t joint = label.find(kJoint);
  if (layers == 1 || joint == std::string::npos) return label;
  return last ? label.substr(joint + kJoint.size()) : label.substr(0, joint);
}

Kernel replaying(const Kernel& kernel, const std::vector<Problem>& layers, const std::string& row,
                 const std::string& label) {
  Kernel once = kernel;
  if (kernel.configs) {
    once.configs = [&kernel, layers, row, label](const Problem& problem, Device& device) {
      const bool last = problem.n == layers.back().n && problem.k == layers.back().k;
      return launching_once(kernel.configs(problem, device),
                            layer_label(label, layers.size(), last), row, last, device);
    };
  }
  if (kernel.mlp_configs) {
    once.mlp_configs = [&kernel, row, label](const MlpProblem& problem, Device& device) {
      return launching_once(kernel.mlp_configs(problem, device), label, row, true, device);
    };
  }
  return once;
}

}  // namespace

void replay(Plan plan, Device& device, const std::map<std::string, std::string>& labels,
            const Observer& observer) {
  std::deque<Kernel> kernels;
  for (Group& group : plan.groups) {
    for (Trial& trial : group.trials) {
      if (!trial.transfers.empty()) continue;
      const auto names = Plan{.groups = {{group.case_name, group.size, {trial}}}}.row_names();
      for (std::size_t i = 0; i < trial.kernels.size(); ++i) {
        const Kernel*& kernel = trial.kernels[i];
        const auto label = labels.find(names[i]);
        kernel =
            label == labels.end()
                ? nullptr
                : &kernels.emplace_back(replaying(*kernel, trial.layers, names[i], label->second));
      }
      std::erase(trial.kernels, nullptr);
    }
    std::erase_if(group.trials, [](const Trial& trial) { return trial.kernels.empty(); });
  }
  std::erase_if(plan.groups, [](const Group& group) { return group.trials.empty(); });
  // After MLP rows that were declined, a pipeline would find none to run. Before, it picks its own.
  std::ranges::stable_partition(plan.groups,
                                [](const Group& group) { return group.case_name == "pipeline"; });
  plan.options.timing = {.warm = plan.options.timing.warm, .repetitions = 1, .burst_calls = 1};
  plan.options.energy = false;
  plan.options.tune_cache.reset();
  run_study(plan, device, observer);
}

}  // namespace gemmscope
