#pragma once

// The rows of a trial: how they start, and how they are turned down.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/results/run.hpp"
#include "cases/gemm/study.hpp"

namespace gemmscope {

struct Outcome {
  Row row;
  std::vector<float> logits;  ///< Only if the plan keeps them.
};

std::vector<Row> rows_of(std::span<const Outcome> outcomes);

/// The trial's rows before anything is known of them: skipped, with no reason yet.
std::vector<Outcome> blank_outcomes(const Group& group, const Trial& trial);

std::vector<Outcome> skip_group(const Group& group, const std::string& reason);
/// What `run` gives, or the group's rows as skipped if the device or the host runs out of memory.
std::vector<Outcome> run_or_skip(const Group& group,
                                 const std::function<std::vector<Outcome>()>& run);

/// Takes all of the row's figures away.
void reject(Row& row, Status status, std::string reason);
/// Skips the rows that have no reason of their own.
void skip_the_rest(std::vector<Outcome>& outcomes, const std::string& reason);

}  // namespace gemmscope
