#include "sources/models/hf_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <set>

#include "core/problem.hpp"
#include "io/json_fields.hpp"
#include "io/json_file.hpp"
#include "sources/limits.hpp"
#include "sources/models/families.hpp"
#include "sources/text.hpp"

namespace gemmscope::sources {
namespace {

using namespace fields;

/// Names for one number, which differ among families and versions.
using Keys = std::initializer_list<const char*>;

/// Of layers or experts, so that their product stays a count of calls.
constexpr std::int64_t kMostParts = 100'000;

std::optional<std::int64_t> find_size(const Json& config, Keys keys, std::int64_t least = 1,
                                      std::int64_t most = kLongestSide) {
  for (const char* key : keys) {
    const auto found = config.find(key);
    if (found == config.end() || found->is_null()) continue;
    const double size = found->is_number() ? found->get<double>() : -1;
    if (size < static_cast<double>(least) || size > static_cast<double>(most) ||
        size != std::floor(size)) {
      throw InputError(fmt::format("\"{}\" must be a whole number from {} to {}, not {}", key,
                                   least, most, excerpt(found->dump())));
    }
    return static_cast<std::int64_t>(size);
  }
  return std::nullopt;
}

std::int64_t size_at(const Json& config, Keys keys, std::int64_t most = kLongestSide) {
  if (const auto size = find_size(config, keys, 1, most)) return *size;
  throw InputError(fmt::format("it has no \"{}\"", *keys.begin()));
}

std::string architecture_of(const Json& config) {
  const Json& names = list_of(config, "architectures");
  return !names.empty() && names.front().is_string() ? names.front().get<std::string>() : "";
}

[[noreturn]] void refuse(const Json& config, std::string_view why) {
  const std::string type = text_of(config, "model_type");
  const std::string name = architecture_of(config);
  const bool both = !type.empty() && !name.empty();
  throw InputError(
      fmt::format("the architecture {}{} is not understood{}{}; a log of its job gives its GEMMs",
                  excerpt(type.empty() ? name : type),
                  both ? fmt::format(" ({})", excerpt(name)) : "", why.empty() ? "" : ": ", why));
}

/// `text` is the part of `config` that describes the language model.
const Family& family_in(const Json& config, const Json& text) {
  const std::string architecture = architecture_of(config);
  std::string type = text_of(text, "model_type");
  if (type.empty()) {
    type = replaced(replaced(architecture, "ForCausalLM", ""), "LMHeadModel", "");
  }
  if (type.empty() && text_of(config, "model_type").empty()) {
    throw InputError("it is JSON, but no Hugging Face configuration: it has no \"model_type\"");
  }
  if (flag_of(config, "is_encoder_decoder") || flag_of(text, "add_cross_attention")) {
    refuse(config, "it attends to an encoder");
  }
  if (find_size(text, {"kv_lora_rank"}, 0)) refuse(config, "it has latent attention");
  if (flag_of(text, "multi_query")) refuse(config, "it has multi-query attention");
  const Family* family = family_of(type);
  if (family == nullptr) {
    refuse(config, &text == &config ? "" : "its text model is " + excerpt(type));
  }
  const bool generates =
      std::ranges::any_of(Keys{"ForCausalLM", "LMHeadModel", "ForConditionalGeneration"},
                          [&](const char* ending) { return architecture.ends_with(ending); });
  if (!architecture.empty() && !generates) refuse(config, "it has no language-model head");
  if (family->routing == Routing::none &&
      find_size(text, {"num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"},
                0) > 1) {
    refuse(config, "it has experts, which that family does not");
  }
  for (const std::string_view key : split(family->needs, ' ')) {
    if (!key.empty() && !text.contains(key)) throw InputError(fmt::format("it has no \"{}\"", key));
  }
  return *family;
}

std::int64_t qwen_expert_layers(const Json& config, std::int64_t layers) {
  const std::int64_t step = find_size(config, {"decoder_sparse_step"}).value_or(1);
  std::set<std::int64_t> dense;
  for (const Json& layer : list_of(config, "mlp_only_layers")) {
    if (!layer.is_number_integer()) throw InputError("\"mlp_only_layers\" must hold whole numbers");
    dense.insert(layer.get<std::int64_t>());
  }
  std::int64_t count = 0;
  for (std::int64_t layer = step - 1; layer < layers; layer += step) {
    if (!dense.contains(layer)) ++count;
  }
  return count;
}

Experts experts_of(const Json& config, Routing routing, std::int64_t layers) {
  if (routing == Routing::none) return {};
  Experts experts{
      .layers = layers,
      .count =
          size_at(config, {"num_local_experts", "num_experts", "n_routed_experts"}, kMostParts),
      .width = size_at(config, {routing == Routing::every_layer ? "intermediate_size"
                                                                : "moe_intermediate_size"})};
  experts.per_token = size_at(config, {"num_experts_per_tok", "experts_per_token"}, experts.count);
  if (routing == Routing::qwen) {
    experts.layers = qwen_expert_layers(config, layers);
    experts.shared_width = find_size(config, {"shared_expert_intermediate_size"}, 0).value_or(0);
    experts.shared_is_gated = experts.shared_width > 0;
  } else if (routing == Routing::glm) {
    experts.layers -= std::min(layers, find_size(config, {"first_k_dense_replace"}, 0).value_or(0));
    experts.shared_width = experts.width * find_size(config, {"n_shared_experts"}, 0).value_or(0);
  }
  return experts;
}

Transformer transformer_of(const Json& config, const Family& family) {
  Transformer model{.layers = size_at(config, {"num_hidden_layers", "n_layer"}, kMostParts),
                    .hidden = size_at(config, {"hidden_size", "n_embd"}),
                    .vocabulary = size_at(config, {"vocab_size"}),
                    .mlp = family.mlp,
                    .fused_qkv = family.fused_qkv};
  const std::int64_t heads = size_at(config, {"num_attention_heads", "n_head"});
  const auto stated_head = find_size(config, {"head_dim"});
  if (!stated_head && model.hidden % heads != 0) {
    throw InputError(fmt::format("it has no \"head_dim\", and {} heads do not divide a width of {}",
                                 heads, model.hidden));
  }
  const std::int64_t head = stated_head.value_or(model.hidden / heads);
  model.q_width = heads * head;
  model.kv_width = find_size(config, {"num_key_value_heads"}, 1, heads).value_or(heads) * head;
  model.experts = experts_of(config, family.routing, model.layers);
  if (model.experts.layers == model.layers) return model;
  // GPT-2 and GPT-J have these keys, and leave the usual width unsaid.
  model.mlp_width = config.contains("n_embd") && family.mlp == Mlp::plain
                        ? find_size(config, {"n_inner"}).value_or(4 * model.hidden)
                        : size_at(config, {"intermediate_size", "n_inner"});
  return model;
}

}  // namespace

Source read_hf_config(const std::filesystem::path& path) {
  const Json config = read_json_file(path, {kMostBytes, kMostJsonValues, kDeepestJson});
  if (!config.is_object()) throw InputError("it is JSON, but no Hugging Face configuration");
  const Json& nested = object_of(config, "text_config");
  const Json& text = nested.empty() ? config : nested;
  const Family& family = family_in(config, text);
  Json completed = Json::parse(family.defaults);
  Source source;
  for (const auto& [key, value] : completed.items()) {
    if (text.contains(key)) continue;
    source.notes.push_back(
        fmt::format("it has no \"{}\", so transformers' {} was taken", key, value.dump()));
  }
  completed.update(text);
  source.model = [model = transformer_of(completed, family)](std::int64_t tokens) {
    return layers_of(model, tokens);
  };
  if (!nested.empty() || config.contains("vision_config")) {
    source.notes.emplace_back("only its language model was counted, and no image or audio encoder");
  }
  return source;
}

}  // namespace gemmscope::sources
