// libFuzzer's entry points. GEMMSCOPE_FUZZ_TARGET names the target; without it, the names are
// printed. If GEMMSCOPE_FUZZ_CORPUS names a folder, the target's seeds are first written there.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <random>

#include "fuzz/targets/target.hpp"
#include "os/os.hpp"
#include "paths.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace gemmscope::fuzz {
namespace {

const Target& chosen_target() {
  const auto name = os::get_env("GEMMSCOPE_FUZZ_TARGET");
  for (const Target* target : targets()) {
    if (target->name == name) return *target;
  }
  for (const Target* target : targets()) fmt::print("{}\n", target->name);
  std::exit(name ? 2 : 0);
}

/// `text` with one number at the edge of a type or a limit, which changes of bytes seldom reach.
std::string with_edge(std::string text, unsigned seed) {
  constexpr std::array kEdges{"0",          "-1",         "100000",       "1073741824",
                              "2147483648", "4294967296", "999999999999", "9223372036854775807",
                              "1e19",       "1e308",      "5e-324",       "18446744073709551615",
                              "0.5",        "NaN",        "null",         "[]"};
  std::minstd_rand random(seed);
  const std::size_t digit = text.find_first_of("0123456789", random() % (text.size() + 1));
  if (digit == std::string::npos) return text;
  constexpr std::string_view kOfNumbers = "0123456789.";
  const std::size_t begin = text.find_last_not_of(kOfNumbers, digit) + 1;
  const std::size_t end = text.find_first_not_of(kOfNumbers, digit);
  return text.replace(begin, end - begin, kEdges.at(random() % kEdges.size()));
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const Target& target = chosen_target();
  if (const auto corpus = os::get_env("GEMMSCOPE_FUZZ_CORPUS")) {
    int count = 0;
    for (const std::string& seed : target.seeds()) {
      test::write_file(fmt::format("{}/seed-{}", *corpus, ++count), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Target& target = chosen_target();
  accepts([&] { target.read({reinterpret_cast<const char*>(data), size}); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (seed % 4 != 0) return LLVMFuzzerMutate(data, size, most);
  return with_edge({data, data + size}, seed).copy(reinterpret_cast<char*>(data), most);
}

}  // namespace gemmscope::fuzz
