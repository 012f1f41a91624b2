#pragma once

// What the readers of logs share: a BLAS call, and its conversion to our terms.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sources/tally.hpp"

namespace gemmscope::sources {

/// C[m, n] = op(A) · op(B), column-major.
struct BlasCall {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t batch = 1;
  bool a_transposed = false;
  bool b_transposed = false;
  std::string_view a_type;  ///< As CUDA names it, such as "R_16BF".
  std::string_view b_type;
  std::string_view modes;  ///< Text that holds any compute type, math mode and scale modes.
};

/// A size in a log, which may be 0. Throws InputError, which calls it `what`.
std::int64_t logged_size(std::string_view text, std::string_view what);

/// The GEMMs of one kind of log, and a count of the records that gave none.
class Calls {
 public:
  /// Throws InputError for a type that CUDA does not have.
  void add(const BlasCall& call, std::size_t line);
  void leave_out(const std::string& reason, std::size_t line);

  /// One for each reason to leave records out.
  [[nodiscard]] std::vector<std::string> warnings() const;

  Tally tally;

 private:
  struct Loss {
    std::size_t first_line = 0;
    std::size_t count = 0;
  };
  std::map<std::string, Loss> range_errors_;
};

inline constexpr const char* kIncomplete = "cut off or broken up by other output";

}  // namespace gemmscope::sources
