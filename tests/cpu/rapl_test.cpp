#include "cpu/rapl.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "core/errors.hpp"
#include "paths.hpp"

namespace gemmscope {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class RaplFiles : public testing::Test {
 protected:
  void write(const std::string& zone, const char* file, const std::string& text) const {
    const auto folder = root / "sys/class/powercap" / zone;
    std::filesystem::create_directories(folder);
    std::ofstream(folder / file) << text << '\n';
  }

  void add(const std::string& zone, const char* name, const char* microjoules) const {
    write(zone, "name", name);
    write(zone, "max_energy_range_uj", "262000000000");
    write(zone, "energy_uj", microjoules);
  }

  test::TempDir root;
};

TEST_F(RaplFiles, AddsPackagesAndDramAndCountsNothingTwice) {
  const std::vector<std::pair<std::string, const char*>> zones{
      {"intel-rapl:0", "package-0"}, {"intel-rapl:1", "package-1"},
      {"intel-rapl:0:1", "dram"},    {"intel-rapl:0:0", "core"},
      {"intel-rapl:2", "psys"},      {"intel-rapl-mmio:0", "package-0"}};
  for (const auto& [zone, name] : zones) add(zone, name, "0");
  cpu::Rapl rapl(root.path());
  EXPECT_EQ(rapl.joules(), 0);
  int microjoules = 1'000'000;
  for (const auto& [zone, name] : zones) {
    write(zone, "energy_uj", std::to_string(std::exchange(microjoules, 2 * microjoules)));
  }
  EXPECT_DOUBLE_EQ(rapl.joules(), 1 + 2 + 4);
}

TEST_F(RaplFiles, EachCounterWrapsAroundOnItsOwn) {
  add("intel-rapl:0", "package-0", "261997000000");
  add("intel-rapl:1", "package-1", "1000000");
  cpu::Rapl rapl(root.path());
  rapl.joules();
  write("intel-rapl:0", "energy_uj", "2000000");
  write("intel-rapl:1", "energy_uj", "11000000");
  EXPECT_DOUBLE_EQ(rapl.joules(), 5 + 10);
  EXPECT_DOUBLE_EQ(rapl.joules(), 5 + 10);
}

TEST_F(RaplFiles, SaysWhyItHasNoFigure) {
  const auto read = [&] { cpu::Rapl(root.path()).joules(); };
  EXPECT_THAT(read, ThrowsMessage<Unsupported>(HasSubstr("no RAPL")));
  write("intel-rapl:0", "name", "package-0");
  EXPECT_THAT(read, ThrowsMessage<Unsupported>(HasSubstr("cannot read")));

  write("intel-rapl:0", "energy_uj", "9");
  cpu::Rapl rangeless(root.path());
  rangeless.joules();
  write("intel-rapl:0", "energy_uj", "8");
  EXPECT_THAT([&] { rangeless.joules(); }, ThrowsMessage<Unsupported>(HasSubstr("wrapped")));
}

}  // namespace
}  // namespace gemmscope
