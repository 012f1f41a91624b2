// Files as format 1 was released. They are never made again: every later release must open them.

#include <gmock/gmock.h>

#include "io/results/results.hpp"
#include "io/tensors/network.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

class Format1 : public ProgramTest {
 protected:
  void SetUp() override {
    for (const char* name : {"run.json", "mlp.safetensors"}) {
      copy_file(source_dir() / "tests/format1" / name, folder / name);
    }
  }
};

TEST_F(Format1, AResultFileOpensWhole) {
  const gemmscope::Run run = read_run(folder / "run.json");
  EXPECT_EQ(run.device.name, "NVIDIA H200");
  EXPECT_EQ(run.text_of("commit"), "a19ee3f51d96");
  const std::vector<Row>& rows = run.rows;
  ASSERT_EQ(rows.size(), 25);
  EXPECT_EQ(rows[0].name(), "layer1/2x16x27648/fp32/simt");
  EXPECT_DOUBLE_EQ(rows[0].time_us(), 2.9279275447534756);
  EXPECT_EQ(rows[0].samples.size(), 2);
  EXPECT_EQ(rows[0].label, "2x2x1024 cluster 7");
  EXPECT_EQ(rows[2].get("rel_error"), 0.03124465542718171);
  EXPECT_EQ(rows[3].status, Status::skipped);
  EXPECT_EQ(
      std::ranges::count_if(rows, [](const Row& row) { return row.get("h2d_us").has_value(); }), 5);
  EXPECT_EQ(run.stored_verdicts.at(2).choice, "mlp/2/fp32/simt");
}

TEST_F(Format1, AResultFileIsComparedAndReported) {
  EXPECT_EQ(gemmscope("compare run.json run.json").status, 0);
  EXPECT_EQ(gemmscope("report run.json -o report.md").status, 0);
  EXPECT_THAT(read_file(folder / "report.md"), HasSubstr("NVIDIA H200"));
}

TEST_F(Format1, AWeightsFileOpensWhole) {
  const Network network = read_network(folder / "mlp.safetensors", 27648);
  EXPECT_EQ(network.hidden, 1);
  EXPECT_EQ(network.classes, 10);
  EXPECT_EQ(network.w1.at(0), -0x1.706852p-8F);
  EXPECT_EQ(network.w1.at(27647), -0x1.6df25ap-9F);
  EXPECT_EQ(network.b1.at(0), -0x1.902422p-10F);
  EXPECT_EQ(network.w2.at(9), 0x1.a0fa08p-5F);
  EXPECT_EQ(network.b2.at(9), 0x1.f3c23p-1F);
  EXPECT_EQ(network.mean, 0.45F);
  EXPECT_EQ(network.std, 0.25F);
  EXPECT_EQ(network.notes.at("precision"), "bf16");
}

}  // namespace
}  // namespace gemmscope::test
