#include "measure/options.hpp"

#include <algorithm>

namespace gemmscope {

bool StudyOptions::wants(const Precision& precision) const {
  if (precisions.empty()) return is_default(precision);
  return std::ranges::any_of(precisions, [&](const std::string& name) {
    return name == precision.name || name == kAllPrecisions;
  });
}

std::vector<std::string> StudyOptions::named_precisions() const {
  std::vector<std::string> names = precisions;
  std::erase(names, kAllPrecisions);
  return names;
}

}  // namespace gemmscope
