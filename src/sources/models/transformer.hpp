#pragma once

#include <cstdint>
#include <vector>

#include "core/workload.hpp"

namespace gemmscope::sources {

enum class Mlp : std::uint8_t {
  plain,  ///< Up, then down.
  gated,  ///< Gate and up, then down.
  fused,  ///< Gate and up as one layer.
};

/// The layers whose MLP is a mixture of experts.
struct Experts {
  std::int64_t layers = 0;
  std::int64_t count = 0;
  std::int64_t per_token = 0;
  std::int64_t width = 0;
  std::int64_t shared_width = 0;  ///< Of an expert that takes every token; 0 if there is none.
  bool shared_is_gated = false;   ///< A layer of one output weighs it.
};

/// A decoder-only transformer.
struct Transformer {
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t q_width = 0;   ///< Heads times their size.
  std::int64_t kv_width = 0;  ///< Of K, and of V.
  std::int64_t mlp_width = 0;
  std::int64_t vocabulary = 0;
  Mlp mlp = Mlp::gated;
  bool fused_qkv = false;
  Experts experts;
};

/// Every linear layer, the output head included. Attention's own products are not among them.
std::vector<Item> layers_of(const Transformer& model, std::int64_t tokens);

}  // namespace gemmscope::sources
