// Replays the fuzz targets' seeds, and the inputs in findings/TARGET that once broke one.

#include <gtest/gtest.h>

#include <algorithm>

#include "fuzz/targets/target.hpp"
#include "paths.hpp"

namespace gemmscope::fuzz {
namespace {

namespace fs = std::filesystem;

TEST(FuzzTargets, AcceptTheirSeeds) {
  for (const Target* target : targets()) {
    for (const std::string& seed : target->seeds()) {
      EXPECT_NO_THROW(target->read(seed)) << target->name << ": " << seed;
    }
  }
}

TEST(FuzzTargets, AcceptOrRefuseWhatOnceBrokeThem) {
  const fs::path findings = test::source_dir() / "tests/fuzz/findings";
  if (!fs::exists(findings)) GTEST_SKIP() << "no input has broken any of today's targets";
  for (const auto& folder : fs::directory_iterator(findings)) {
    const auto target =
        std::ranges::find(targets(), folder.path().filename().string(), &Target::name);
    ASSERT_NE(target, targets().end()) << folder.path() << " is named after no target";
    for (const auto& file : fs::directory_iterator(folder)) {
      EXPECT_NO_THROW(accepts([&] { (*target)->read(test::read_file(file)); })) << file.path();
    }
  }
}

}  // namespace
}  // namespace gemmscope::fuzz
