#include "core/precision.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

struct TypeRow {
  std::string_view name;
  std::size_t bytes;
};

// Both in the order of their enumerations.
constexpr std::array<TypeRow, 5> kTypes{
    {{"fp64", 8}, {"fp32", 4}, {"tf32", 4}, {"fp16", 2}, {"bf16", 2}}};
constexpr std::array<std::string_view, 5> kUnits{"fp32", "fp16", "tensor-tf32", "tensor-fp16",
                                                 "tensor-bf16"};

constexpr std::array kPrecisions{
    Precision{.name = "fp32", .operand = Type::f32, .output = Type::f32, .unit = Unit::fp32},
    Precision{
        .name = "tf32", .operand = Type::tf32, .output = Type::f32, .unit = Unit::tensor_tf32},
    Precision{.name = "fp16", .operand = Type::f16, .output = Type::f16, .unit = Unit::tensor_fp16},
    Precision{
        .name = "bf16", .operand = Type::bf16, .output = Type::bf16, .unit = Unit::tensor_bf16},
};

}  // namespace

std::size_t size_of(Type type) { return kTypes.at(static_cast<std::size_t>(type)).bytes; }

std::string_view name_of(Type type) { return kTypes.at(static_cast<std::size_t>(type)).name; }

std::string_view name_of(Unit unit) { return kUnits.at(static_cast<std::size_t>(unit)); }

bool is_tensor(Unit unit) { return unit != Unit::fp32 && unit != Unit::fp16; }

std::span<const Precision> precisions() { return kPrecisions; }

const Precision& precision_named(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Precision& precision : kPrecisions) {
    if (precision.name == name) return precision;
    known.push_back(precision.name);
  }
  throw InputError(
      fmt::format("unknown precision '{}': choose from {}", name, fmt::join(known, ", ")));
}

}  // namespace gemmscope
