#include "support/examine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "study/candidate.hpp"
#include "study/verify.hpp"

namespace gemmscope::test {
namespace {

Source source_of(Data data, std::uint64_t key) {
  if (data == Data::normal) return filled(Fill::normal, key);
  if (data == Data::ones) return filled(Fill::ones, key);
  return [=](std::size_t place, std::span<float> values) {
    for (float& value : values) {
      const std::uint64_t bits = split_mix(key, place++);
      value = data == Data::integers ? static_cast<float>(bits % 5) - 2
                                     : static_cast<float>(bits >> 40U) * 0x1p-24F;
    }
  };
}

Inputs make_inputs(Device& device, std::span<const Problem> layers, Data data) {
  Inputs inputs{.x = make_matrix(device, layers[0].m, layers[0].k, source_of(data, 1))};
  for (const Problem& problem : layers) {
    const std::uint64_t key = split_mix(2, inputs.layers.size());
    if (data == Data::normal) {
      inputs.layers.push_back(make_layer(device, problem.n, problem.k, Fill::normal, key));
      continue;
    }
    Layer layer{.w = make_matrix(device, problem.n, problem.k, source_of(data, key)),
                .bias = std::vector<float>(static_cast<std::size_t>(problem.n))};
    source_of(Data::integers, key + 1)(0, layer.bias);
    inputs.layers.push_back(std::move(layer));
  }
  return inputs;
}

/// Every configuration of each launch, at least once.
std::vector<Candidate> all_configurations(const Kernel& kernel, const Rig& rig) {
  const auto launches = candidates_of(kernel, rig);
  std::vector<Candidate> all;
  for (std::size_t i = 0; i < std::max(launches.front().size(), launches.back().size()); ++i) {
    std::vector<Candidate> chosen;
    chosen.reserve(launches.size());
    for (const auto& choices : launches) chosen.push_back(choices[i % choices.size()]);
    all.push_back(in_sequence(std::move(chosen)));
  }
  return all;
}

/// The second call follows the first with no gap, on other memory and with the same workspace.
Fault run_twice(const Kernel& kernel, const Candidate& candidate, Rig& rig,
                const Reference& reference) {
  Verifier verifier(rig, reference, candidate.units);
  if (Fault fault = verifier.check(rig.device().record(candidate.prepare(), 2, false), 2)) {
    return fault;
  }
  // A library makes no such promise.
  if (kernel.role != Role::vendor && !verifier.repeatable()) return "a second call gave other bits";
  return std::nullopt;
}

}  // namespace

std::string describe(std::span<const Problem> layers, Data data) {
  constexpr std::array kData{"integers", "normal data", "positive data", "ones"};
  constexpr std::array kEpilogues{"", " + bias", " + bias, relu"};
  std::string text(layers[0].precision->name);
  for (const Problem& layer : layers) {
    text +=
        fmt::format(" {}x{}x{}{} to {},", layer.m, layer.n, layer.k,
                    kEpilogues.at(static_cast<std::size_t>(layer.epilogue)), name_of(layer.output));
  }
  return fmt::format("{} {}", text, kData.at(static_cast<std::size_t>(data)));
}

Findings examine(const Kernel& kernel, Device& device, std::span<const Kernel* const> vendors,
                 std::span<const Problem> layers, Data data) {
  Findings findings{.refusal = refusal_of(kernel, layers, device.info())};
  if (findings.refusal) return findings;
  const Inputs inputs = make_inputs(device, layers, data);
  if (layers.size() == 1 && fp64_is_whole(layers[0])) vendors = {};
  const Reference reference(device, vendors, layers, inputs, layers[0].precision->operand);
  if (const Refusal overflow = reference.overflow(layers)) {
    throw std::logic_error(fmt::format("{}: {}", describe(layers, data), *overflow));
  }
  Rig rig(device, layers, inputs, 2);

  std::vector<Candidate> candidates;
  try {
    candidates = all_configurations(kernel, rig);
  } catch (const Unsupported& refusal) {
    findings.refusal = refusal.what();
  }
  for (const Candidate& candidate : candidates) {
    const std::string where =
        fmt::format("{} [{}] on {}: ", kernel.name, candidate.label, describe(layers, data));
    if (std::ranges::count(candidates, candidate.label, &Candidate::label) > 1) {
      findings.faults.push_back(where + "the label is not unique");
    }
    try {
      const Fault fault = run_twice(kernel, candidate, rig, reference);
      if (fault) findings.faults.push_back(where + *fault);
      ++findings.configurations;
    } catch (const Unsupported& refusal) {
      // Ours offer only what they can run.
      if (kernel.role != Role::vendor) findings.faults.push_back(where + refusal.what());
    } catch (const DeviceError& error) {
      throw DeviceError(where + error.what());
    }
  }
  return findings;
}

}  // namespace gemmscope::test
