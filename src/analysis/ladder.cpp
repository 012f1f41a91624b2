#include "analysis/ladder.hpp"

#include "analysis/cost.hpp"
#include "analysis/rows.hpp"

namespace gemmscope {

const Row* rung_of(std::span<const Row> group, std::string_view precision) {
  const Row* best = nullptr;
  const Row* emulated = nullptr;
  for (const Row& row : group) {
    if (row.precision != precision) continue;
    if (row.status == Status::accuracy_only) emulated = &row;
    if (is_timed(row) && (best == nullptr || total_us(row) < total_us(*best))) best = &row;
  }
  return best != nullptr ? best : emulated;
}

}  // namespace gemmscope
