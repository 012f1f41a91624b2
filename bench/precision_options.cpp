#include "bench/precision_options.hpp"

#include <algorithm>

#include "bench/values.hpp"

namespace gemmscope {

std::vector<Option> precision_options(StudyOptions& options) {
  return {
      {"--precision", "LIST", "Only these precisions, such as fp32,bf16 (see 'gemmscope list')",
       [&](const std::string& value) {
         for (const std::string& name : parse_list(value, "--precision")) {
           if (std::ranges::count(options.precisions, name) > 0) continue;
           options.precisions.emplace_back(precision_named(name).name);
         }
       }},
  };
}

}  // namespace gemmscope
