#include "measure/case.hpp"

#include <algorithm>
#include <iterator>
#include <new>

#include "core/errors.hpp"
#include "verify/operands/matrix.hpp"

namespace gemmscope {

std::vector<Row> rows_of(std::span<const Outcome> outcomes) {
  std::vector<Row> rows;
  rows.reserve(outcomes.size());
  for (const Outcome& outcome : outcomes) rows.push_back(outcome.row);
  return rows;
}

void reject(Row& row, Status status, std::string reason) {
  row.status = status;
  row.reason = std::move(reason);
  row.samples.clear();
  row.trip.reset();
  row.heat.reset();
  row.predictions.reset();
  row.call_us = row.cast_us = row.sm_mhz = row.mse = row.rel_error = row.kernel_error =
      row.max_abs_error = row.prune_error = std::nullopt;
}

void skip_the_rest(std::vector<Outcome>& outcomes, const std::string& reason) {
  for (Outcome& outcome : outcomes) {
    if (outcome.row.reason.empty()) reject(outcome.row, Status::skipped, reason);
  }
}

std::vector<Outcome> blank_outcomes(const Group& group, const Trial& trial) {
  const Problem& first = trial.layers.front();
  Row row{.case_name = group.case_name,
             .size = group.size,
             .precision = std::string(first.precision->name),
             .status = Status::skipped,
             .unit = first.precision->unit,
             .m = first.m,
             .n = first.n,
             .k = first.k};
  for (const Problem& layer : trial.layers) {
    row.flops += layer.flops();
    row.least_bytes += layer.least_bytes();
  }
  if (trial.layers.size() == 2) {
    // The hidden layer need be neither written nor read.
    const int bits = bits_of(first.y.type) + bits_of(first.x.type);
    row.least_bytes -= static_cast<double>(elements(first.m, first.n)) * bits / 8;
  }
  std::vector<Outcome> outcomes;
  for (const std::string& title : trial.row_titles()) {
    row.kernel = title;
    row.vendor = trial.transfers.empty() && outcomes.size() < trial.kernels.size() &&
                 trial.kernels[outcomes.size()]->role == Role::vendor;
    outcomes.push_back({.row = row});
  }
  return outcomes;
}

std::vector<Outcome> skip_group(const Group& group, const std::string& reason) {
  std::vector<Outcome> outcomes;
  for (const Trial& trial : group.trials) {
    std::ranges::move(blank_outcomes(group, trial), std::back_inserter(outcomes));
  }
  skip_the_rest(outcomes, reason);
  return outcomes;
}

std::vector<Outcome> run_or_skip(const Group& group,
                                 const std::function<std::vector<Outcome>()>& run) {
  try {
    return run();
  } catch (const OutOfMemory& error) {
    return skip_group(group, error.what());
  } catch (const std::bad_alloc&) {
    return skip_group(group, "out of host memory");
  }
}

}  // namespace gemmscope
