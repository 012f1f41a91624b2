#pragma once

// Runs the real gemmscope with plug-ins that a test writes.

#include <map>
#include <string>

#include "support/program.hpp"

namespace gemmscope::test {

class PluginTest : public ProgramTest {
 protected:
  /// Runs "gemmscope gemm ARGUMENTS", and reads its rows.
  Outcome study(const std::string& arguments);

  /// "ok", or "wrong: REASON" or "skipped: REASON", for SIZE/PRECISION/KERNEL of the latest study.
  [[nodiscard]] std::string row(const std::string& name) const;

 private:
  std::map<std::string, std::string> rows_;
};

}  // namespace gemmscope::test
