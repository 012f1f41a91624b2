#include "sources/models/builtin.hpp"
#include "sources/models/training.hpp"
#include "sources/reading.hpp"

namespace gemmscope::test {
namespace {

using sources::builtin_source;
using sources::training_step;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

/// Two layers of width 64, with 4 heads and 2 of them for K and V. A later key replaces an earlier.
std::string config(std::string_view type, std::string_view more = "") {
  return fmt::format(
      R"({{"model_type": "{}", "num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4,
           "num_key_value_heads": 2, "intermediate_size": 200, "vocab_size": 1000{}{}}})",
      type, more.empty() ? "" : ", ", more);
}

std::vector<std::string> layers(std::string_view text, std::int64_t tokens = 7) {
  return described(items_at(source_of(text), tokens));
}

TEST(HfConfig, Gpt2AndGptJHaveNoGateAndAHeadEvenIfItIsTied) {
  const auto gpt = [](const char* type, const char* inner) {
    return layers(fmt::format(R"({{"model_type": "{}", "n_layer": 3, "n_embd": 64, "n_head": 4,
        "n_inner": {}, "vocab_size": 999, "tie_word_embeddings": true}})",
                              type, inner));
  };
  EXPECT_THAT(gpt("gpt2", "null"),
              ElementsAre("7x192x64 *3", "7x64x64 *3", "7x256x64 *3", "7x64x256 *3", "7x999x64"));
  EXPECT_THAT(gpt("gptj", "100"),
              ElementsAre("7x64x64 *12", "7x100x64 *3", "7x64x100 *3", "7x999x64"));
}

TEST(HfConfig, LlamaLikeModels) {
  EXPECT_THAT(layers(config("llama")),
              ElementsAre("7x64x64 *4", "7x32x64 *4", "7x200x64 *4", "7x64x200 *2", "7x1000x64"));
  EXPECT_THAT(layers(config("qwen3", R"("head_dim": 24)")),
              IsSupersetOf({"7x96x64 *2", "7x48x64 *4", "7x64x96 *2"}));
  EXPECT_THAT(layers(config("llama", R"("num_key_value_heads": null, "head_dim": null)")),
              testing::Contains("7x64x64 *8"));
  EXPECT_THAT(layers(config("phi3")), IsSupersetOf({"7x128x64 *2", "7x400x64 *2"}));
  EXPECT_THAT(layers(config("starcoder2")), testing::Contains("7x200x64 *2"));
}

TEST(HfConfig, AnExpertGetsItsShareOfTheTokensRoundedUp) {
  const std::string mixtral =
      config("mixtral", R"("num_local_experts": 8, "num_experts_per_tok": 2)");
  EXPECT_THAT(layers(mixtral, 9), ElementsAre("9x64x64 *4", "9x32x64 *4", "9x8x64 *2",
                                              "3x200x64 *32", "3x64x200 *16", "9x1000x64"));
  EXPECT_THAT(layers(mixtral, 1), IsSupersetOf({"1x200x64 *8", "1x64x200 *4"}));
}

TEST(HfConfig, SharedExpertsAndDenseLayersAmongSparseOnes) {
  EXPECT_THAT(layers(config("qwen2_moe", R"("num_hidden_layers": 6, "num_experts": 10,
                  "num_experts_per_tok": 2, "moe_intermediate_size": 24, "decoder_sparse_step": 2,
                  "mlp_only_layers": [0, 3], "shared_expert_intermediate_size": 80)"),
                     20),
              IsSupersetOf({"20x200x64 *8", "20x10x64 *2", "4x24x64 *40", "4x64x24 *20",
                            "20x80x64 *4", "20x64x80 *2", "20x1x64 *2"}));
  EXPECT_THAT(layers(config("glm4_moe", R"("n_routed_experts": 10, "num_experts_per_tok": 2,
                  "moe_intermediate_size": 24, "first_k_dense_replace": 1, "n_shared_experts": 2)"),
                     20),
              IsSupersetOf({"20x200x64 *2", "4x24x64 *20", "20x48x64 *2"}));
}

TEST(HfConfig, AMultimodalModelGivesItsLanguageModelAndSaysSo) {
  const std::string llava =
      fmt::format(R"({{"model_type": "llava", "text_config": {}}})", config("llama"));
  EXPECT_EQ(layers(llava), layers(config("llama")));
  EXPECT_THAT(source_of(llava).notes, ElementsAre(HasSubstr("only its language model")));
}

TEST(HfConfig, Gemma3TakesTheSizesThatItsFilesLeaveOutAndSaysSo) {
  const char* text = R"({"model_type": "gemma3", "text_config": {"model_type": "gemma3_text",
      "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}})";
  EXPECT_THAT(layers(text), IsSupersetOf({"7x2048x2560 *34", "7x1024x2560 *68", "7x262208x2560"}));
  EXPECT_THAT(source_of(text).notes, testing::Contains(HasSubstr("no \"head_dim\"")));
}

TEST(HfConfig, WhatIsNotUnderstoodIsRefusedByName) {
  expect_refusal(config("mamba2", R"("time_step_limit": [0.0, Infinity])"),
                 "'mamba2' is not understood");
  expect_refusal(config("deepseek_v3", R"("kv_lora_rank": 512)"),
                 "'deepseek_v3' is not understood");
  expect_refusal(config("t5", R"("is_encoder_decoder": true)"), "'t5' is not understood");
  expect_refusal(config("gpt2", R"("add_cross_attention": true)"), "attends to an encoder");
  expect_refusal(config("bert", R"("architectures": ["BertForMaskedLM"])"), "BertForMaskedLM");
  expect_refusal(config("llama", R"("architectures": ["LlamaForSequenceClassification"])"),
                 "no language-model head");
  expect_refusal(config("llama", R"("num_local_experts": 8)"), "it has experts");
  expect_refusal(config("llama", R"("moe_num_experts": 8)"), "it has experts");
  expect_refusal(config("gpt2", R"("multi_query": true)"), "multi-query");
  expect_refusal(
      fmt::format(R"({{"model_type": "llama4", "text_config": {}}})", config("llama4_text")),
      "'llama4_text'");
}

TEST(HfConfig, FaultsAreNamed) {
  expect_refusal(R"({"benchmarks": []})", "no \"model_type\"");
  expect_refusal("[1, 2]", "no Hugging Face configuration");
  expect_refusal("{\n\"model_type\": llama}", "line 2 is not JSON");
  expect_refusal("{\"a\":" + std::string(100, '['), "nested more than 32");
  expect_refusal(config("gemma"), "no \"head_dim\"");
  expect_refusal(config("llama", R"("vocab_size": null)"), "no \"vocab_size\"");
  expect_refusal(config("llama", R"("num_attention_heads": 5)"), "5 heads do not divide");
  expect_refusal(config("mixtral", R"("num_local_experts": 2, "num_experts_per_tok": 3)"),
                 "\"num_experts_per_tok\" must be a whole number from 1 to 2");
  for (const char* size : {"0", "-64", "64.5", "1e30", "\"64\"", "[64]"}) {
    expect_refusal(config("llama", fmt::format("\"hidden_size\": {}", size)),
                   "\"hidden_size\" must be");
  }
  EXPECT_THAT([] { layers(config("llama", R"("head_dim": 1073741824)")); },
              is_refused_with("too large"));
}

TEST(Builtins, HaveTheMultiplyAddsOfTheRealModels) {
  const auto items = [](const char* name) { return items_at(builtin_source(name).value(), 1); };
  EXPECT_EQ(multiply_adds(items("llama2-70b")), 68'713'185'280);
  EXPECT_EQ(multiply_adds(items("gpt-j")), 5'843'582'976);
  EXPECT_EQ(multiply_adds(items("resnet152")), 11'513'626'624);
  EXPECT_EQ(calls_in(items("resnet152")), 156);
  // Counted by hooks on the linear and convolution layers of diffusers' SD3Transformer2DModel.
  EXPECT_EQ(multiply_adds(items("stable-diffusion-3")), 3'005'917'298'688);
  EXPECT_EQ(calls_in(items("stable-diffusion-3")), 341);
  EXPECT_THAT(described(items("stl10")), ElementsAre("1x8192x27648", "1x10x8192"));
  EXPECT_THAT(described(items("graphsage")),
              ElementsAre("180224x256x100 *2", "16384x256x256 *2", "1024x47x256 *2"));
  EXPECT_THAT(described(items("squares")), IsSupersetOf({"128x128x128", "8192x8192x8192"}));
}

TEST(Training, EachGradientLiesAsItsOperandDoes) {
  const auto step = [](const char* gemm) {
    return described(training_step({.gemm = parse_gemm(gemm)}, {}));
  };
  EXPECT_THAT(step("2x3x5"), ElementsAre("2x3x5", "2x5x3_nn", "3x5x2_tn"));
  EXPECT_THAT(step("2x3x5_b4_nn"), ElementsAre("2x3x5_b4_nn", "2x5x3_b4", "5x3x2_b4_tn"));
  EXPECT_THAT(step("2x3x5_tn"), ElementsAre("2x3x5_tn", "5x2x3", "5x3x2_nn"));
  EXPECT_THAT(step("2x3x5_tt"), ElementsAre("2x3x5_tt", "5x2x3_tt", "3x5x2_tt"));
}

TEST(Training, AdaptersTakeThePlaceOfTheWeightGradient) {
  EXPECT_THAT(described(training_step({.gemm = {{20, 30, 50}}}, 4)),
              ElementsAre("20x30x50", "20x50x30_nn", "20x4x50", "20x50x4_nn", "4x50x20_tn",
                          "20x30x4", "20x4x30_nn", "30x4x20_tn"));
}

TEST(Training, TriplesTheWorkOfEachNumberOfTokens) {
  const auto source = builtin_source("gpt-j").value();
  const auto workloads = workloads_of(source, {.tokens = {16, 1, 16}, .train = true});
  ASSERT_EQ(workloads.size(), 2U);
  EXPECT_EQ(workloads[0].title, "gpt-j at 16 tokens (training)");
  EXPECT_EQ(multiply_adds(workloads[0].items), 48 * multiply_adds(items_at(source, 1)));
}

}  // namespace
}  // namespace gemmscope::test
