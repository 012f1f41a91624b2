// gemmscope mlp --weights as a user meets it, on the CPU.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "io/tensors/network.hpp"
#include "io/tensors/npy.hpp"
#include "io/tensors/stl10.hpp"
#include "support/devices.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class WeightsCommand : public ProgramTest {
 protected:
  void SetUp() override {
    const RealDevice& cpu = real_device(Backend::cpu);
    if (!cpu.device) GTEST_SKIP() << cpu.why_absent;
    // The first logit is relu(x + 0.1) of the first pixel, and the second is 1.
    network.w1[0] = network.w2[0] = network.b2[1] = 1;
    write_network(folder / "mlp.safetensors", network);
    std::string pixels(5 * kStl10Features, '\0');
    pixels[0] = pixels[4 * kStl10Features] = '\xff';
    write_file(folder / "data/test_X.bin", pixels);
    write_file(folder / "data/test_y.bin", "\1\2\2\3\1");
  }

  [[nodiscard]] Outcome study(const std::string& arguments) const {
    return gemmscope("--device cpu --benchmark_repetitions=1 --batch 1 --warm " + arguments);
  }

  Network network{.features = kStl10Features,
                  .hidden = 1,
                  .classes = 10,
                  .w1 = std::vector<float>(kStl10Features),
                  .b1 = {0.1F},
                  .w2 = std::vector<float>(10),
                  .b2 = std::vector<float>(10),
                  .mean = 0.5,
                  .std = 0.25};
};

TEST_F(WeightsCommand, PredictionsReachEveryOutput) {
  const Outcome outcome = study(
      "--weights mlp.safetensors --data data --precision fp32,w8a16 --budget-top1 0.5 --budget 0 "
      "--verbose --out a.json --out a.csv");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("mlp.safetensors (hidden size 1, mean 0.5, std 0.25)"),
                                 ContainsRegex("w8a16 +emulated +80.00% +37.6 to 96.4% +0.00")));
  const Json file = Json::parse(read_file(folder / "a.json"));
  EXPECT_EQ(file.at("context").at("budget_top1"), 0.5);
  const Json& row = file.at("untimed").back();
  EXPECT_EQ(row.at("top1_pct"), 80);
  EXPECT_EQ(row.at("agree_pct"), 100);
  EXPECT_EQ(row.at("test_images"), 5);
  EXPECT_EQ(file.at("verdicts").back().at("choice"), "mlp/1/fp32/onednn");
  EXPECT_THAT(read_file(folder / "a.csv"), AllOf(HasSubstr(",top1_pct,"), HasSubstr(",80,37.55")));
  ASSERT_EQ(gemmscope("report a.json -o a.md").status, 0);
  EXPECT_THAT(read_file(folder / "a.md"),
              AllOf(HasSubstr("within 0.5 points of FP32"), HasSubstr("Predictions"),
                    ContainsRegex("emulated.*80.00%.*37.6 to 96.4%")));
}

TEST_F(WeightsCommand, OptionsOverrideTheNormalizationAndCompareTellsWeightsApart) {
  const Outcome outcome = study(
      "--weights mlp.safetensors --data data --precision fp32 --std 0.5 --save-logits a.npy "
      "--out a.json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_NEAR(read_npy(folder / "a.npy").values.at(0), 1.1, 1e-6);

  network.b1[0] = 0.2F;
  network.mean = network.std = std::nullopt;
  write_network(folder / "mlp.safetensors", network);
  const Outcome bare = study("--weights mlp.safetensors --precision fp32 --out b.json");
  ASSERT_EQ(bare.status, 0) << bare.err;
  EXPECT_THAT(bare.err, HasSubstr("accuracy needs --data"));
  EXPECT_THAT(read_file(folder / "b.json"), Not(HasSubstr("top1_pct")));
  network.b1[0] = 0.3F;
  write_network(folder / "mlp.safetensors", network);
  ASSERT_EQ(study("--weights mlp.safetensors --precision fp32 --out a.json").status, 0);
  const Outcome compared = gemmscope("compare a.json b.json");
  EXPECT_THAT(compared.out + compared.err, HasSubstr("weights_hash"));
}

TEST_F(WeightsCommand, ImagesAreNotScoredOnAGuessedNormalization) {
  network.mean = network.std = std::nullopt;
  write_network(folder / "mlp.safetensors", network);
  const std::string scored = "--weights mlp.safetensors --data data --precision fp32";
  EXPECT_TRUE(refused(study(scored), "give --mean and --std"));
  EXPECT_TRUE(refused(study(scored + " --mean 0.5"), "give --std"));
  EXPECT_THAT(study(scored + " --mean 0.5 --std 0.25").out, HasSubstr("FP32 gets 80.00%"));
}

TEST_F(WeightsCommand, BadInputGetsItsCause) {
  EXPECT_TRUE(refused(study("--weights none"), "'none' cannot be read"));
  EXPECT_TRUE(refused(study("--weights data"), "Is a directory"));
  EXPECT_TRUE(refused(study("--weights data/test_X.bin"), "not in the safetensors format"));
  EXPECT_TRUE(refused(study("--weights mlp.safetensors --hidden 2"), "--hidden is 2, but"));
  EXPECT_TRUE(refused(study("--weights mlp.safetensors --budget-top1 1"), "--weights and --data"));
  EXPECT_TRUE(refused(study("--data data --budget-top1 1"), "--weights and --data"));
  EXPECT_TRUE(refused(study("--budget-top1 -1"), "--budget-top1"));
  network.classes = 11;
  network.w2 = network.b2 = std::vector<float>(11);
  write_network(folder / "mlp.safetensors", network);
  EXPECT_TRUE(refused(study("--weights mlp.safetensors --data data"), "has 11 classes"));
}

}  // namespace
}  // namespace gemmscope::test
