#pragma once

// The rows of a trial: how they start, and how they are turned down.

#include <span>
#include <string>
#include <vector>

#include "core/result.hpp"
#include "study/study.hpp"

namespace gemmscope {

struct Outcome {
  Result row;
  std::vector<float> logits;  ///< Only if the plan keeps them.
};

std::vector<Result> rows_of(std::span<const Outcome> outcomes);

/// The trial's rows before anything is known of them: skipped, with no reason yet.
std::vector<Outcome> blank_outcomes(const Group& group, const Trial& trial);

std::vector<Outcome> skip_group(const Group& group, const std::string& reason);

/// Takes all of the row's figures away.
void reject(Result& row, Status status, std::string reason);
/// Skips the rows that have no reason of their own.
void skip_the_rest(std::vector<Outcome>& outcomes, const std::string& reason);

}  // namespace gemmscope
