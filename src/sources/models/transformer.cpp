#include "sources/models/transformer.hpp"

#include <algorithm>
#include <string>

namespace gemmscope::sources {

std::vector<Item> layers_of(const Transformer& model, std::int64_t tokens) {
  const std::int64_t hidden = model.hidden;
  std::vector<Item> items;
  const auto add = [&](const std::string& name, const Shape& shape, std::int64_t calls) {
    if (calls > 0) items.push_back({.name = name, .gemm = {shape}, .calls = calls});
  };
  const auto add_mlp = [&](const std::string& prefix, std::int64_t rows, std::int64_t width,
                           std::int64_t calls) {
    if (model.mlp == Mlp::gated) add(prefix + "gate", {rows, width, hidden}, calls);
    if (model.mlp == Mlp::fused) {
      add(prefix + "gate_up", {rows, 2 * width, hidden}, calls);
    } else {
      add(prefix + "up", {rows, width, hidden}, calls);
    }
    add(prefix + "down", {rows, hidden, width}, calls);
  };

  if (model.fused_qkv) {
    add("qkv", {tokens, model.q_width + 2 * model.kv_width, hidden}, model.layers);
  } else {
    add("q", {tokens, model.q_width, hidden}, model.layers);
    add("k", {tokens, model.kv_width, hidden}, model.layers);
    add("v", {tokens, model.kv_width, hidden}, model.layers);
  }
  add("o", {tokens, hidden, model.q_width}, model.layers);

  const Experts& experts = model.experts;
  add_mlp("", tokens, model.mlp_width, model.layers - experts.layers);
  if (experts.layers > 0) {
    add("router", {tokens, experts.count, hidden}, experts.layers);
    // The router is taken to be even. With few tokens, some experts get none and do not run.
    const std::int64_t routed = tokens * experts.per_token;
    add_mlp("expert_", (routed + experts.count - 1) / experts.count, experts.width,
            experts.layers * std::min(routed, experts.count));
    if (experts.shared_width > 0) add_mlp("shared_", tokens, experts.shared_width, experts.layers);
    if (experts.shared_is_gated) add("shared_router", {tokens, 1, hidden}, experts.layers);
  }
  add("lm_head", {tokens, model.vocabulary, hidden}, 1);
  return items;
}

}  // namespace gemmscope::sources
