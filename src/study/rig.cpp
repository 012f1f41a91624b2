#include "study/rig.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/numbers.hpp"
#include "core/parallel.hpp"

namespace gemmscope {
namespace {

constexpr std::size_t kAlignment = 256;
constexpr std::size_t kGuardBytes = 4096;
// A NaN in every floating-point type, and not the one that arithmetic produces.
constexpr std::byte kPoison{0xFF};

}  // namespace

std::size_t cold_distance(const DeviceInfo& device) {
  constexpr std::size_t kAssumedCache = std::size_t{64} << 20;
  return 2 * (device.cache_bytes > 0 ? device.cache_bytes : kAssumedCache);
}

Rig::Rig(Device& device, std::span<const Problem> layers, const Inputs& inputs, std::size_t sets)
    : device_(&device), layers_(layers.begin(), layers.end()) {
  // The other half is for kernels' workspaces.
  const std::size_t room = sets > 1 ? device.free_bytes() / 2 : 0;
  while (lay_out(inputs, sets) > room && sets > 1) sets /= 2;

  for (Ring& ring : outputs_) ring.memory = device.allocate(ring.span_bytes());
  for (Input& input : inputs_) {
    input.ring.memory = device.allocate(input.ring.span_bytes());
    load(input);
  }
  poison();
  sets_.resize(layers.size());
  for (std::size_t set = 0; set < sets; ++set) {
    auto input = inputs_.begin();
    const void* x = (input++)->ring.at(set);
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      Operands operands{.x = x, .w = (input++)->ring.at(set), .y = outputs_[layer].at(set)};
      if (layers[layer].epilogue != Epilogue::none) {
        operands.bias = reinterpret_cast<const float*>((input++)->ring.at(set));
      }
      sets_[layer].push_back(operands);
      x = operands.y;
    }
    if (layers.size() == 2) mlp_sets_.push_back({sets_[0].back(), sets_[1].back()});
  }
}

/// Sizes the rings, and returns the bytes that they need.
std::size_t Rig::lay_out(const Inputs& inputs, std::size_t sets) {
  std::size_t total = 0;
  const auto ring = [&](std::int64_t rows, std::int64_t columns, Type type, std::size_t guard) {
    const std::size_t bytes = elements(rows, columns) * size_of(type);
    Ring made{.bytes = bytes,
              .guard = guard,
              .stride = (ceil_div(bytes, kAlignment) * kAlignment) + guard,
              .copies = std::min(sets, (cold_distance(device_->info()) / bytes) + 1)};
    total += made.span_bytes();
    return made;
  };
  const Problem& first = layers_.front();
  const Type operand = first.precision->operand;
  inputs_ = {{.name = "X", .ring = ring(first.m, first.k, operand, 0), .matrix = &inputs.x}};
  outputs_.clear();
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Problem& problem = layers_[i];
    const Layer& layer = inputs.layers[i];
    inputs_.push_back(
        {.name = "W", .ring = ring(problem.n, problem.k, operand, 0), .matrix = &layer.w});
    if (problem.epilogue != Epilogue::none) {
      inputs_.push_back(
          {.name = "bias", .ring = ring(1, problem.n, Type::f32, 0), .bias = layer.bias});
    }
    outputs_.push_back(ring(problem.m, problem.n, problem.output, kGuardBytes));
  }
  return total;
}

void Rig::load(Input& input) {
  const Ring& ring = input.ring;
  if (input.matrix) {
    const Type type = layers_.front().precision->operand;
    device_->convert(ring.at(0), type, input.matrix->data.get(), Type::f32,
                     ring.bytes / size_of(type));
  } else {
    device_->upload(ring.at(0), input.bias.data(), ring.bytes);
  }
  if (ring.copies > 1 && ring.stride > ring.bytes) {
    device_->fill(ring.at(0) + ring.bytes, kPoison, ring.stride - ring.bytes);
  }
  // Each copy is of all that is there so far, so hundreds of sets take a few calls.
  for (std::size_t done = ring.stride; done < ring.span_bytes(); done *= 2) {
    device_->copy(ring.at(0) + done, ring.at(0), std::min(done, ring.span_bytes() - done));
  }
  input.checksum = device_->checksum(ring.at(0), ring.span_bytes());
}

void* Rig::input(std::size_t set) const { return const_cast<void*>(sets_.front().at(set).x); }

Rig Rig::slices(std::int64_t first, std::int64_t rows, std::int64_t count) const {
  Rig view = *this;
  view.mlp_sets_.clear();
  view.sets_.assign(layers_.size(), {});
  for (Problem& layer : view.layers_) layer.m = rows;
  for (std::int64_t row = first; row < first + (count * rows); row += rows) {
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      const Problem& problem = layers_[layer];
      Operands slice = sets_[layer].front();
      slice.x = static_cast<const std::byte*>(slice.x) +
                (elements(row, problem.k) * size_of(problem.precision->operand));
      slice.y =
          static_cast<std::byte*>(slice.y) + (elements(row, problem.n) * size_of(problem.output));
      view.sets_[layer].push_back(slice);
    }
    if (layers_.size() == 2) view.mlp_sets_.push_back({view.sets_[0].back(), view.sets_[1].back()});
  }
  return view;
}

void Rig::poison() {
  for (const Ring& ring : outputs_) device_->fill(ring.memory.get(), kPoison, ring.span_bytes());
}

Fault Rig::repair_inputs() {
  Fault fault;
  for (Input& input : inputs_) {
    if (device_->checksum(input.ring.at(0), input.ring.span_bytes()) == input.checksum) continue;
    if (!fault) fault = fmt::format("it changed its input {}", input.name);
    load(input);
  }
  return fault;
}

Fault Rig::check_guards(std::size_t set) const {
  const auto touched = [&](const std::byte* guard) {
    std::array<std::byte, kGuardBytes> bytes{};
    device_->download(bytes.data(), guard, bytes.size());
    return std::ranges::any_of(bytes, [](std::byte byte) { return byte != kPoison; });
  };
  for (const Ring& ring : outputs_) {
    const char* name = &ring == &outputs_.back() ? "Y" : "the hidden layer";
    if (touched(ring.at(set) + ring.bytes)) return fmt::format("it wrote past the end of {}", name);
    if (touched(ring.at(set) - ring.guard)) {
      return fmt::format("it wrote before the start of {}", name);
    }
  }
  return std::nullopt;
}

std::span<const float> Rig::read_output(std::size_t set) {
  const Ring& ring = outputs_.back();
  const Type type = layers_.back().output;
  output_.resize(ring.bytes / size_of(type));
  if (type == Type::f32) {
    device_->download(output_.data(), ring.at(set), ring.bytes);
    return output_;
  }
  raw_output_.resize(ring.bytes);
  device_->download(raw_output_.data(), ring.at(set), ring.bytes);
  parallel_for(output_.size(), std::size_t{1} << 18, [&](std::size_t begin, std::size_t end) {
    decode(&raw_output_[begin * size_of(type)], type,
           std::span(output_).subspan(begin, end - begin));
  });
  return output_;
}

std::uint64_t Rig::output_checksum(std::size_t set) const {
  return device_->checksum(outputs_.back().at(set), outputs_.back().bytes);
}

}  // namespace gemmscope
