#include "sources/models/families.hpp"

#include <array>

#include "sources/text.hpp"

namespace gemmscope::sources {
namespace {

constexpr std::string_view kKv = "num_key_value_heads";
constexpr std::string_view kKvAndHead = "num_key_value_heads head_dim";

constexpr auto kFamilies = std::to_array<Family>({
    {.model_types = "gpt2 gpt_neox", .mlp = Mlp::plain, .fused_qkv = true},
    {.model_types = "gptj phi", .mlp = Mlp::plain},
    {.model_types = "starcoder2", .mlp = Mlp::plain, .needs = kKv},
    {.model_types = "llama olmo olmo2 olmo3 granite cohere cohere2"},
    {.model_types = "mistral qwen2 stablelm smollm3 exaone4 qwen2_vl qwen2_vl_text "
                    "qwen2_5_vl qwen2_5_vl_text",
     .needs = kKv},
    {.model_types = "ministral qwen3 qwen3_vl_text gemma gemma2", .needs = kKvAndHead},
    {.model_types = "gemma3_text",
     .defaults = R"({"vocab_size": 262208, "num_attention_heads": 8, "num_key_value_heads": 4,
                     "head_dim": 256})"},
    {.model_types = "phi3", .mlp = Mlp::fused, .fused_qkv = true},
    {.model_types = "glm glm4", .mlp = Mlp::fused, .needs = kKvAndHead},
    {.model_types = "olmoe", .routing = Routing::every_layer},
    {.model_types = "mixtral phimoe", .routing = Routing::every_layer, .needs = kKv},
    {.model_types = "granitemoe", .mlp = Mlp::fused, .routing = Routing::every_layer},
    {.model_types = "gpt_oss",
     .mlp = Mlp::fused,
     .routing = Routing::every_layer,
     .needs = kKvAndHead},
    {.model_types = "qwen2_moe",
     .routing = Routing::qwen,
     .needs = "num_key_value_heads shared_expert_intermediate_size"},
    {.model_types = "qwen3_moe qwen3_vl_moe_text", .routing = Routing::qwen, .needs = kKv},
    {.model_types = "glm4_moe",
     .routing = Routing::glm,
     .needs = "num_key_value_heads first_k_dense_replace n_shared_experts"},
});

}  // namespace

const Family* family_of(std::string_view model_type) {
  for (const Family& family : kFamilies) {
    for (const std::string_view name : split(family.model_types, ' ')) {
      if (plain_word(name) == plain_word(model_type)) return &family;
    }
  }
  return nullptr;
}

}  // namespace gemmscope::sources
