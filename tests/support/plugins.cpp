#include "support/plugins.hpp"

#include "io/results/results.hpp"

namespace gemmscope::test {

Outcome PluginTest::study(const std::string& arguments) {
  const std::filesystem::path file = folder / "run.json";
  std::filesystem::remove(file);
  rows_.clear();
  Outcome outcome = gemmscope("gemm --out run.json " + arguments);
  if (!exists(file)) {
    ADD_FAILURE() << "no results, and status " << outcome.status << ":\n" << outcome.err;
    return outcome;
  }
  for (const Row& result : read_run(file).rows) {
    const std::string failed = result.status == Status::wrong ? "wrong: " : "skipped: ";
    const std::string state = result.status == Status::ok ? "ok" : failed + result.reason;
    EXPECT_TRUE(rows_.emplace(result.name(), state).second) << result.name() << " is there twice";
  }
  return outcome;
}

std::string PluginTest::row(const std::string& name) const {
  const auto found = rows_.find("gemm/" + name);
  return found == rows_.end() ? "absent" : found->second;
}

}  // namespace gemmscope::test
