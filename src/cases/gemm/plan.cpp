#include "cases/gemm/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "cases/gemm/candidate.hpp"
#include "verify/emulate.hpp"
#include "cases/gemm/footprint.hpp"
#include "verify/reference.hpp"

namespace gemmscope {
namespace {

// Layer 1 at a batch of 256, which takes the slowest lesson some tens of milliseconds on a GPU.
constexpr double kMostLessonFlops = 1.2e11;

bool lists(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

constexpr std::string_view kEmulated = "emulated";

std::string title_of(const Kernel& kernel, const Trial& trial) {
  return kernel.name + (trial.layers.front().fast_accum ? "-fastacc" : "");
}

std::string row_name(const Group& group, const Trial& trial, std::string_view title) {
  return fmt::format("{}/{}/{}/{}", group.case_name, group.size,
                     trial.layers.front().precision->name, title);
}

std::string why_absent(const std::string& name, std::span<const Kernel> kernels,
                       const DeviceInfo& device) {
  const bool on_cpu = device.backend == Backend::cpu;
  if (std::ranges::count(kernels, name, &Kernel::name) > 0) {
    return on_cpu ? fmt::format("kernel '{}' needs a GPU", name)
                  : fmt::format("kernel '{}' does not run on {}", name, device.name);
  }
  if (on_cpu && std::ranges::count(kGpuKernelNames, name) > 0) {
    return fmt::format("kernel '{}' needs a GPU, and a build with CUDA", name);
  }
  return fmt::format("unknown kernel '{}'", name);
}

void check_kernel_names(const StudyOptions& options, std::span<const Kernel> kernels,
                        const DeviceInfo& device) {
  std::vector<std::string> here;
  for (const Kernel& kernel : kernels) {
    if (kernel.backend == device.backend) here.push_back(kernel.name);
  }
  for (const std::string& name : options.kernels) {
    if (lists(here, name)) continue;
    throw InputError(fmt::format("{}: choose from {}", why_absent(name, kernels, device),
                                 fmt::join(here, ", ")));
  }
}

}  // namespace

std::vector<std::string> Trial::row_titles() const {
  std::vector<std::string> titles;
  titles.reserve(std::max(transfers.size(), kernels.size()));
  for (const Transfer transfer : transfers) titles.emplace_back(name_of(transfer));
  if (!titles.empty()) return titles;
  for (const Kernel* kernel : kernels) titles.push_back(title_of(*kernel, *this));
  if (emulated) titles.emplace_back(kEmulated);
  return titles;
}

std::vector<std::string> Plan::row_names() const {
  std::vector<std::string> names;
  for (const Group& group : groups) {
    for (const Trial& trial : group.trials) {
      for (const std::string& title : trial.row_titles()) {
        names.push_back(row_name(group, trial, title));
      }
    }
  }
  return names;
}

bool Plan::has(const std::function<bool(const Problem&)>& such) const {
  return std::ranges::any_of(groups, [&](const Group& group) {
    return std::ranges::any_of(
        group.trials, [&](const Trial& trial) { return std::ranges::any_of(trial.layers, such); });
  });
}

Filter::Filter(const std::string& text) : negated_(text.starts_with('-')) {
  const std::string pattern = text.substr(negated_ ? 1 : 0);
  try {
    regex_.assign(pattern.empty() || pattern == "all" ? "." : pattern, std::regex::extended);
  } catch (const std::regex_error& error) {
    throw InputError(
        fmt::format("the filter '{}' is not a regular expression: {}", text, error.what()));
  }
}

bool Filter::passes(const std::string& name) const {
  return negated_ !=
         (std::regex_search(name, regex_) || std::regex_search(name + "/manual_time", regex_));
}

Planner::Planner(const StudyOptions& options, Device& device, std::span<const Kernel> kernels)
    : plan_{.options = options, .references = reference_kernels(kernels, device.info().backend)},
      device_(&device),
      filter_(options.filter) {
  check_kernel_names(options, kernels, device.info());
  for (const std::string& name : options.named_precisions()) precision_named(name);
  for (const Kernel& kernel : kernels) {
    if (kernel.backend != device.info().backend) continue;
    if (options.kernels.empty() || lists(options.kernels, kernel.name)) {
      kernels_.push_back(&kernel);
    }
  }
}

void Planner::add(std::string case_name, std::string size, const LayersIn& layers_in,
                  const Selection& selection) {
  Group group{.case_name = std::move(case_name), .size = std::move(size)};
  for (const Precision& precision : precisions()) {
    const bool usual = selection.usual && plan_.options.wants(precision);
    if (!usual && !selection.stated.contains(&precision)) continue;
    Trial trial{.layers = layers_in(precision)};
    for (const Kernel* kernel : kernels_for(trial.layers, selection)) {
      offered_ = true;
      if (!filter_.passes(row_name(group, trial, title_of(*kernel, trial)))) continue;
      runnable_ = runnable_ || lists(kernel->precisions, precision.name);
      trial.kernels.push_back(kernel);
    }
    if (is_emulated(trial.layers)) {
      offered_ = true;
      trial.emulated = filter_.passes(row_name(group, trial, kEmulated));
      runnable_ = runnable_ || trial.emulated;
    }
    if (!trial.kernels.empty() || trial.emulated) group.trials.push_back(std::move(trial));
  }
  keep(std::move(group));
}

void Planner::add_pipeline(std::int64_t batch, const LayersIn& layers_in) {
  Group group{.case_name = "pipeline", .size = std::to_string(batch)};
  std::vector<std::string> wanted = plan_.options.named_precisions();
  if (wanted.empty()) {
    const bool has_bf16 = std::ranges::count(device_->info().units, Unit::tensor_bf16) > 0;
    wanted = {has_bf16 ? "bf16" : "fp16"};
  }
  for (const Precision& precision : precisions()) {
    if (!lists(wanted, precision.name)) continue;
    Trial trial{.layers = layers_in(precision)};
    trial.kernels = kernels_for(trial.layers, {});
    std::erase_if(trial.kernels,
                  [&](const Kernel* kernel) { return !lists(kernel->precisions, precision.name); });
    if (trial.kernels.empty()) continue;
    for (const Transfer transfer : kTransfers) {
      if (!filter_.passes(row_name(group, trial, name_of(transfer)))) continue;
      trial.transfers.push_back(transfer);
      runnable_ = true;
    }
    if (!trial.transfers.empty()) group.trials.push_back(std::move(trial));
  }
  keep(std::move(group));
}

Plan Planner::finish(std::optional<MlpOptions> mlp) && {
  plan_.mlp = std::move(mlp);
  if (offered_ && plan_.groups.empty()) {
    throw InputError(fmt::format("the filter '{}' selects nothing", plan_.options.filter));
  }
  if (!runnable_) {
    const std::vector<std::string>& asked = plan_.options.precisions;
    throw InputError(
        fmt::format("nothing is selected: no chosen kernel on {} runs these problems{}{}",
                    device_->info().name, asked.empty() ? "" : " in ", fmt::join(asked, " or ")));
  }
  if (plan_.mlp) {
    // Operands are made for the largest batch, so one that the filter dropped must not count.
    std::erase_if(plan_.mlp->batches, [&](std::int64_t batch) {
      return std::ranges::none_of(plan_.groups, [&](const Group& group) {
        return group.trials.front().layers.front().m == batch;
      });
    });
  }
  check_memory(plan_, *device_);
  return std::move(plan_);
}

void Planner::keep(Group group) {
  if (group.trials.empty() || !names_.insert(group.name()).second) return;
  plan_.groups.push_back(std::move(group));
}

std::vector<const Kernel*> Planner::kernels_for(std::span<const Problem> layers,
                                                const Selection& selection) const {
  const bool small =
      selection.lessons && layers.size() == 1 && layers.front().flops() <= kMostLessonFlops;
  std::vector<const Kernel*> fitting;
  std::vector<const Kernel*> able;
  for (const Kernel* kernel : kernels_) {
    if (layers.size() == 1 && !kernel->configs) continue;
    if (kernel->role == Role::lesson && !small && plan_.options.kernels.empty()) continue;
    fitting.push_back(kernel);
    if (lists(kernel->precisions, layers.front().precision->name)) able.push_back(kernel);
  }
  // A precision that was asked for by name does not vanish: its rows say why they are skipped.
  const bool unanswered = able.empty() && !is_emulated(layers);
  const bool named =
      !plan_.options.precisions.empty() || selection.stated.contains(layers.front().precision);
  return unanswered && named ? fitting : able;
}

/// Whoever names kernels asks about those. What a plug-in takes is known only once it is called.
bool Planner::is_emulated(std::span<const Problem> layers) const {
  return plan_.options.kernels.empty() && can_emulate(*layers.front().precision) &&
         std::ranges::all_of(kernels_, [&](const Kernel* kernel) {
           return kernel->role == Role::plugin ||
                  refusal_of(*kernel, layers, device_->info()).has_value();
         });
}

}  // namespace gemmscope
