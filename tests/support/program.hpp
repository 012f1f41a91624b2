#pragma once

// Runs the real gemmscope through a shell, as a user does.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "paths.hpp"

namespace gemmscope::test {

struct Outcome {
  int status = -1;
  std::string out;
  std::string err;
};

std::vector<std::string> lines_of(const std::string& text);

/// Whether the program stopped with `status`, no results, and one line that holds `cause`.
testing::AssertionResult refused(const Outcome& outcome, const std::string& cause, int status = 2);

/// A test that works in a folder of its own.
class ProgramTest : public testing::Test {
 protected:
  /// Runs `script` in the folder, with the program on the path.
  [[nodiscard]] Outcome shell(const std::string& script) const;
  [[nodiscard]] Outcome gemmscope(const std::string& arguments) const {
    return shell("gemmscope " + arguments);
  }
  /// Writes `count` different images, labelled 1, to the folder `name`.
  void write_images(std::size_t count, const char* name = "data", std::uint64_t seed = 7) const;

  TempDir folder;
};

}  // namespace gemmscope::test
