#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace gemmscope {

/// A study's progress lines, such as "[3/500] gemm/1x4096x4096, about 4 min left".
class Progress {
 public:
  /// Group number `done`, from 0, begins at `seconds` from any fixed moment.
  std::string line(std::size_t done, std::size_t total, std::string_view name, double seconds);

 private:
  std::optional<std::size_t> first_;  ///< Not 0 in a study that was resumed.
  double first_seconds_ = 0;
};

}  // namespace gemmscope
