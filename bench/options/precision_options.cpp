#include "bench/options/precision_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/options/values.hpp"
#include "core/errors.hpp"

namespace gemmscope {
namespace {

ScaleBlock parse_scaling(const std::string& value) {
  for (const ScaleBlock scaling : {kPerTensor, kPerRow, kPerGroup}) {
    if (lower_case(value) == name_of(scaling)) return scaling;
  }
  throw InputError(fmt::format("unknown scales '{}': choose from tensor, channel, group", value));
}

void parse_calibration(const std::string& value, Quantizing& quantizing) {
  const std::string text = lower_case(value);
  quantizing.dynamic = text == "dynamic";
  quantizing.percentile = percentage_in(text);
  if (quantizing.dynamic || quantizing.percentile || text == "max") return;
  throw InputError(fmt::format(
      "--calibrate takes max, dynamic or a percentile above 0 and up to 100, not '{}'", value));
}

}  // namespace

std::vector<Option> precision_options(StudyOptions& options) {
  Quantizing& quantizing = options.quantizing;
  return {
      {"--precision", "LIST", "Precisions, such as fp32,bf16, or all (see 'gemmscope list')",
       [&](const std::string& value) {
         for (const std::string& name : parse_list(value, "--precision")) {
           if (std::ranges::count(options.precisions, name) > 0) continue;
           options.precisions.emplace_back(name == kAllPrecisions ? kAllPrecisions
                                                                  : precision_named(name).name);
         }
       }},
      {"--scales", "KIND", "Weights share a scale by tensor, channel or group (of 128)",
       [&](const std::string& value) { quantizing.scaling = parse_scaling(value); }},
      {"--calibrate", "HOW", "8-bit activations' scale: max (default), a percentile or dynamic",
       [&](const std::string& value) { parse_calibration(value, quantizing); }},
      {"--fast-accum", "", "Do not promote FP8 sums to FP32",
       [&](const std::string&) { quantizing.fast_accum = true; }},
  };
}

}  // namespace gemmscope
