#include "io/tensors/network.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <sstream>
#include <utility>

#include "io/tensors/safetensors.hpp"

namespace gemmscope {
namespace {

using Tensors = std::vector<const TensorEntry*>;
using Words = std::vector<std::string>;

struct LayerTensors {
  const TensorEntry* weight = nullptr;
  const TensorEntry* bias = nullptr;

  [[nodiscard]] std::int64_t outputs() const { return weight->shape[0]; }
};
using Layers = std::array<LayerTensors, 2>;

std::string listed(const Tensors& tensors) {
  constexpr std::size_t kMostShown = 4;
  Words shown;
  for (const TensorEntry* tensor : tensors) {
    if (shown.size() < kMostShown) shown.push_back(tensor->described());
  }
  const std::size_t more = tensors.size() - shown.size();
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

/// The runs of letters, in lower case, and of digits: "net.FC1_bias" has net, fc, 1 and bias.
Words words_of(std::string_view name) {
  Words words;
  int before = 0;
  for (const char c : name) {
    const auto code = static_cast<unsigned char>(c);
    const int kind = (std::isalpha(code) != 0 ? 1 : 0) + (std::isdigit(code) != 0 ? 2 : 0);
    if (kind != 0 && kind != before) words.emplace_back();
    if (kind != 0) words.back() += static_cast<char>(std::tolower(code));
    before = kind;
  }
  return words;
}

/// What a layer's weight and bias have in common: "fc1.weight" and "fc1.bias", or "W1" and "b1".
Words layer_words(std::string_view name) {
  constexpr std::array kRoles{"weight", "weights", "kernel", "w", "bias", "biases", "b"};
  Words words = words_of(name);
  std::erase_if(words, [&](const std::string& word) { return std::ranges::count(kRoles, word); });
  return words;
}

bool has_word(std::string_view name, const Words& wanted) {
  const Words words = words_of(name);
  return std::ranges::find_first_of(words, wanted) != words.end();
}

/// A normalization's or an activation's vector has a bias's shape, and only its name tells.
bool may_be_bias(const TensorEntry& tensor, const Layers& layers) {
  // Where weights are called that, so are biases.
  const std::string& weight = layers[0].weight->name;
  if (layer_words(weight) != words_of(weight) && !has_word(tensor.name, {"bias", "biases", "b"})) {
    return false;
  }
  const std::string last = tensor.name.substr(tensor.name.find_last_of("./") + 1);
  return tensor.shape.size() == 1 &&
         !has_word(last, {"weight", "weights", "gamma", "scale", "gain", "alpha", "slope", "mean",
                          "std", "var", "variance", "mask"});
}

Layers find_weights(const Safetensors& source, std::int64_t features) {
  const TensorFile& file = source.file();
  Tensors matrices;
  for (const TensorEntry& tensor : source.tensors()) {
    if (tensor.shape.size() == 2) matrices.push_back(&tensor);
  }
  if (matrices.size() != 2) {
    file.reject(fmt::format("is not a two-layer MLP, which has 2 matrices: it has {}{}{}",
                            matrices.size(), matrices.empty() ? "" : ", ", listed(matrices)));
  }
  // The outputs of `first` are the inputs of `second`, where inputs run along `axis`.
  const auto chain = [&](std::size_t first, std::size_t axis) {
    const std::vector<std::int64_t>& shape = matrices[first]->shape;
    return shape[axis] == features && matrices[1 - first]->shape[axis] == shape[1 - axis];
  };
  if (chain(0, 1) && chain(1, 1)) {
    file.reject(
        fmt::format("is ambiguous: either of {} could be the first layer", listed(matrices)));
  }
  if (!chain(0, 1) && !chain(1, 1)) {
    file.reject(fmt::format("has {}: {}, where [hidden, {}] and [classes, hidden] are needed",
                            chain(0, 0) || chain(1, 0)
                                ? "transposed weights, as Keras and JAX keep them"
                                : "the wrong shapes",
                            listed(matrices), features));
  }
  const std::size_t first = chain(0, 1) ? 0 : 1;
  const Layers layers{{{matrices[first]}, {matrices[1 - first]}}};
  if (layers[0].outputs() == 0 || layers[1].outputs() == 0) {
    file.reject(fmt::format("has an empty layer: {}", listed(matrices)));
  }
  return layers;
}

/// By name where that tells the layers apart, and else by size. Null if it is neither's.
LayerTensors* owner_of(const TensorFile& file, const TensorEntry& bias, Layers& layers) {
  const auto named = [&](const LayerTensors& layer) {
    return layer_words(layer.weight->name) == layer_words(bias.name);
  };
  const auto fits = [&](const LayerTensors& layer) { return layer.outputs() == bias.shape[0]; };
  auto& [first, second] = layers;
  if (named(first) != named(second)) {
    LayerTensors& layer = named(first) ? first : second;
    if (fits(layer)) return &layer;
    // Names such as "w" and "b" have nothing in common but that they name no layer.
    if (!layer_words(bias.name).empty()) {
      file.reject(fmt::format("has the wrong shapes: {} does not fit {}", bias.described(),
                              layer.weight->described()));
    }
  }
  if (fits(first) && fits(second)) {
    file.reject(fmt::format(
        "is ambiguous: {} could be either layer's bias. Name it as its weight, such as fc1.bias "
        "for fc1.weight",
        bias.described()));
  }
  if (fits(first)) return &first;
  return fits(second) ? &second : nullptr;
}

Layers find_layers(const Safetensors& source, std::int64_t features) {
  Layers layers = find_weights(source, features);
  Tensors extra;
  for (const TensorEntry& tensor : source.tensors()) {
    if (tensor.shape.size() == 2) continue;
    LayerTensors* layer =
        may_be_bias(tensor, layers) ? owner_of(source.file(), tensor, layers) : nullptr;
    const TensorEntry* left_over = &tensor;
    // Of two that fit one layer, the one that shares its name is the bias.
    if (layer != nullptr &&
        (layer->bias == nullptr || layer_words(tensor.name) == layer_words(layer->weight->name))) {
      std::swap(layer->bias, left_over);
    }
    if (left_over) extra.push_back(left_over);
  }
  if (!extra.empty()) {
    source.file().reject(fmt::format(
        "holds more than two linear layers: {}. Fold the rest into those, or save them alone",
        listed(extra)));
  }
  return layers;
}

/// Takes `key` out of `notes`. Python may have printed one number for each channel: "[0.5, 0.5]".
std::optional<float> take_number(const TensorFile& file, Metadata& notes, const std::string& key) {
  const auto note = notes.extract(key);
  if (!note) return std::nullopt;
  const auto refuse = [&](std::string_view cause) {
    file.reject(fmt::format("has the {} {} in its metadata, which {}", key,
                            in_quotes(note.mapped()), cause));
  };
  std::string text = note.mapped();
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("[](),").find(c) != std::string_view::npos; },
      ' ');
  std::optional<float> number;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    float value = 0;
    const char* last = word.data() + word.size();
    const auto [end, error] = std::from_chars(word.data(), last, value);
    if (error != std::errc{} || end != last || !std::isfinite(value)) refuse("is not a number");
    if (number.value_or(value) != value) {
      refuse("is not one number: fold a normalization by channel into the first layer");
    }
    number = value;
  }
  if (!number) refuse("is not a number");
  if (key == "std" && *number <= 0) refuse("is not above 0");
  return number;
}

}  // namespace

Network read_network(const std::filesystem::path& path, std::int64_t features) {
  Safetensors source(path);
  const auto [first, second] = find_layers(source, features);
  const auto bias_of = [&](const LayerTensors& layer) {
    return layer.bias ? source.read(*layer.bias)
                      : std::vector<float>(static_cast<std::size_t>(layer.outputs()));
  };
  Network network{.features = features,
                  .hidden = first.outputs(),
                  .classes = second.outputs(),
                  .notes = source.metadata()};
  network.mean = take_number(source.file(), network.notes, "mean");
  network.std = take_number(source.file(), network.notes, "std");
  network.notes.erase("format");
  // The small tensors come first, so that a fault in them is found at once.
  network.w2 = source.read(*second.weight);
  network.b2 = bias_of(second);
  network.b1 = bias_of(first);
  network.w1 = source.read(*first.weight);
  return network;
}

void write_network(const std::filesystem::path& path, const Network& network) {
  Metadata metadata = network.notes;
  metadata["format"] = "pt";
  if (network.mean) metadata["mean"] = fmt::format("{}", *network.mean);
  if (network.std) metadata["std"] = fmt::format("{}", *network.std);
  const std::array<FloatTensor, 4> tensors{
      {{"fc1.weight", {network.hidden, network.features}, network.w1},
       {"fc1.bias", {network.hidden}, network.b1},
       {"fc2.weight", {network.classes, network.hidden}, network.w2},
       {"fc2.bias", {network.classes}, network.b2}}};
  write_safetensors(path, tensors, metadata);
}

}  // namespace gemmscope
