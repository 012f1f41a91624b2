#include "cases/pipeline/case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/rows.hpp"
#include "cases/mlp/inputs.hpp"
#include "cases/pipeline/fixture.hpp"
#include "measure/trial.hpp"

namespace gemmscope {
namespace {

std::vector<Transfer> selected_transfers(const Filter& filter, const GroupPlan& group,
                                         const TrialPlan& trial) {
  std::vector<Transfer> transfers;
  for (const Transfer transfer : kTransfers) {
    const Row row = pending_row(group, trial.layers, std::string(name_of(transfer)));
    if (filter.passes(row.name())) transfers.push_back(transfer);
  }
  return transfers;
}

/// The fastest verified row of the trial's MLP. If the run has no such rows, they are measured now,
/// and not reported. Throws Unsupported if there is none.
Row best_mlp_row(Session& session, GemmStudy& study, GroupPlan group, const TrialPlan& trial) {
  group.case_name = "mlp";
  std::vector<Row> rows;
  std::ranges::copy_if(session.current().rows, std::back_inserter(rows), [&](const Row& row) {
    return row.group_name() == group.name() && row.precision == trial.precision().name;
  });
  if (rows.empty()) {
    rows = run_trial(session, study.trial(group, trial), /*meters_energy=*/false);
    for (const Row& row : rows) {
      if (row.status != Status::wrong) continue;
      session.warn()(fmt::format("passed over {}, which is wrong: {}", row.name(), row.reason));
    }
  }
  const Row* best = fastest(rows, [](const Row& /*row*/) { return true; });
  if (best == nullptr) throw Unsupported("no mlp row of this batch and precision was verified");
  return *best;
}

HostInput host_input(const MlpOptions& mlp, const StudyOptions& options, const Inputs& inputs) {
  HostInput input{.values = &inputs.x, .normalization = {mlp.mean, mlp.std}};
  if (has_images(mlp, options.fill)) {
    input.pixels = std::bind_front(write_pixels, std::cref(mlp), options.seed);
  }
  return input;
}

}  // namespace

GroupPlan plan_pipeline(const Planner& planner, std::int64_t batch,
                        const Planner::LayersIn& layers_in, const StudyOptions& options,
                        const DeviceInfo& device) {
  GroupPlan group{.case_name = "pipeline", .size = std::to_string(batch)};
  std::vector<std::string> wanted = options.named_precisions();
  if (wanted.empty()) {
    wanted = {std::ranges::count(device.units, Unit::tensor_bf16) > 0 ? "bf16" : "fp16"};
  }
  for (const Precision& precision : precisions()) {
    if (std::ranges::count(wanted, precision.name) == 0) continue;
    TrialPlan trial{.layers = layers_in(precision)};
    trial.kernels = planner.kernels_for(trial.layers);
    std::erase_if(trial.kernels, [&](const Kernel* kernel) {
      return std::ranges::count(kernel->precisions, precision.name) == 0;
    });
    if (trial.kernels.empty() || selected_transfers(planner.filter(), group, trial).empty())
      continue;
    group.trials.push_back(std::move(trial));
  }
  return group;
}

Group pipeline_group(const std::shared_ptr<GemmStudy>& study, const GroupPlan& plan,
                     const std::shared_ptr<const MlpOptions>& mlp, const Filter& filter) {
  Group group;
  for (const TrialPlan& one : plan.trials) {
    const std::vector<Transfer> transfers = selected_transfers(filter, plan, one);
    Trial& trial = group.trials.emplace_back();
    for (const Transfer transfer : transfers) {
      trial.rows.push_back(pending_row(plan, one.layers, std::string(name_of(transfer))));
    }
    trial.set_up = [=](Session& session, std::span<Row> /*rows*/) {
      if (one.precision().scales_x() || one.precision().operand == Type::f64) {
        throw Unsupported("host-to-host rows take only activations of 16 or 32 bits");
      }
      const Row best = best_mlp_row(session, *study, plan, one);
      const GroupInputs& given = study->inputs_of(session.device(), plan);
      return set_up_pipeline(session, *study, one, best, given,
                             host_input(*mlp, session.options(), given.inputs), transfers);
    };
  }
  return group;
}

}  // namespace gemmscope
