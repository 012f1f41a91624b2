#pragma once

#include <gmock/gmock.h>

#include <string>

#include "core/errors.hpp"

namespace gemmscope::test {

/// Matches a function that throws InputError with one line that holds all of `parts`.
template <typename... Text>
auto is_refused_with(const Text&... parts) {
  using testing::HasSubstr;
  return testing::ThrowsMessage<InputError>(
      testing::AllOf(testing::Not(HasSubstr("\n")), HasSubstr(std::string(parts))...));
}

}  // namespace gemmscope::test
