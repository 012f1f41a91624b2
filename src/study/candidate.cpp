#include "study/candidate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

template <typename Data>
std::vector<Candidate> bind_to(std::span<const Data> sets,
                               const std::vector<BasicConfig<Data>>& configs, std::size_t layers) {
  if (configs.empty()) throw Unsupported("it has no configuration for this problem");
  std::vector<Candidate> candidates;
  candidates.reserve(configs.size());
  for (const BasicConfig<Data>& config : configs) {
    const auto prepare = [sets, config]() -> Call {
      return [sets, launch = config.prepare(sets)](int index, Stream stream) {
        launch(sets[static_cast<std::size_t>(index) % sets.size()], stream);
      };
    };
    candidates.push_back({config.label, std::vector(layers, config.unit), prepare});
  }
  return candidates;
}

bool runs_fused(const Kernel& kernel, std::span<const Problem> layers) {
  return layers.size() == 2 && kernel.mlp_configs;
}

Candidate after_requantizing(Candidate second, const Rig& rig) {
  second.prepare = [prepare = second.prepare, &rig]() -> Call {
    return [call = prepare(), &rig](int index, Stream stream) {
      rig.requantize(static_cast<std::size_t>(index) % rig.set_count());
      call(index, stream);
    };
  };
  return second;
}

}  // namespace

Refusal refusal_of(const Kernel& kernel, std::span<const Problem> layers,
                   const DeviceInfo& device) {
  const std::string_view precision = layers.front().precision->name;
  if (std::ranges::count(kernel.precisions, precision) == 0) {
    return fmt::format("it has no {}", precision);
  }
  if (const Problem& first = layers.front(); !first.is_plain() && !kernel.takes_any_layout) {
    return first.layout == Layout::nt ? "it takes no batch of products"
                                      : fmt::format("it has no layout {}", name_of(first.layout));
  }
  if (runs_fused(kernel, layers) && is_requantized(layers)) {
    return "an MLP with 8-bit activations runs as two calls";
  }
  if (runs_fused(kernel, layers)) return kernel.supports_mlp({layers[0], layers[1]}, device);
  if (!kernel.configs) return "it runs only a whole MLP";
  for (const Problem& layer : layers) {
    if (Refusal refusal = kernel.supports(layer, device)) return refusal;
  }
  return std::nullopt;
}

std::vector<std::vector<Candidate>> candidates_of(const Kernel& kernel, const Rig& rig) {
  const std::span<const Problem> layers = rig.layers();
  if (const Refusal refusal = refusal_of(kernel, layers, rig.device().info())) {
    throw Unsupported(*refusal);
  }
  if (runs_fused(kernel, layers)) {
    return {bind_to(rig.mlp_sets(), kernel.mlp_configs({layers[0], layers[1]}, rig.device()), 2)};
  }
  std::vector<std::vector<Candidate>> launches;
  launches.reserve(layers.size());
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    launches.push_back(bind_to(rig.sets(layer), kernel.configs(layers[layer], rig.device()), 1));
  }
  if (is_requantized(layers)) {
    for (Candidate& second : launches.back()) second = after_requantizing(second, rig);
  }
  return launches;
}

Candidate in_sequence(std::vector<Candidate> launches) {
  Candidate whole;
  for (const Candidate& launch : launches) {
    whole.label += (whole.units.empty() ? "" : " + ") + launch.label;
    whole.units.insert(whole.units.end(), launch.units.begin(), launch.units.end());
  }
  whole.prepare = [launches = std::move(launches)]() -> Call {
    std::vector<Call> calls;
    calls.reserve(launches.size());
    for (const Candidate& launch : launches) calls.push_back(launch.prepare());
    return [calls](int index, Stream stream) {
      for (const Call& call : calls) call(index, stream);
    };
  };
  return whole;
}

}  // namespace gemmscope
