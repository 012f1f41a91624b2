#include "measure/case.hpp"

namespace gemmscope {

std::vector<std::string> Case::row_names() const {
  std::vector<std::string> names;
  for (const Group& group : groups) {
    for (const Trial& trial : group.trials) {
      for (const Row& row : trial.rows) names.push_back(row.name());
    }
  }
  return names;
}

void skip_the_rest(std::span<Row> rows, const std::string& reason) {
  for (Row& row : rows) {
    if (row.reason.empty()) row.reject(Status::skipped, reason);
  }
}

}  // namespace gemmscope
