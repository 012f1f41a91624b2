#pragma once

#include <regex>
#include <string>

namespace gemmscope {

/// Google Benchmark's filter: an extended regular expression, which a leading '-' negates.
class Filter {
 public:
  /// Throws InputError.
  explicit Filter(const std::string& text);

  /// A name may be written as the table has it, or as a result file does.
  [[nodiscard]] bool passes(const std::string& name) const;

 private:
  bool negated_;
  std::regex regex_;
};

}  // namespace gemmscope
