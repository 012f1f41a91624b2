// The tuning cache, which is never refused: a damaged one is ignored and left as it is.

#include "cases/gemm/tune_cache.hpp"

#include "fuzz/targets/target.hpp"
#include "paths.hpp"

namespace gemmscope::fuzz {
namespace {

TuneCache cache_at(const std::filesystem::path& path) {
  return {path, "build", "card", [](std::string_view /*message*/) {}};
}

void read(std::string_view input) {
  const std::filesystem::path path = file_with(input);
  TuneCache cache = cache_at(path);
  cache.store("new", "64x64");
  if (test::read_file(path) == input) return;
  const TuneCache again = cache_at(path);
  require(again.find("new") == "64x64" && again.find("old") == cache.find("old"),
          "a cache keeps what it had and what it is given");
}

std::vector<std::string> seeds() {
  return {written_by(
      [](const std::filesystem::path& path) { cache_at(path).store("old", "128x128 é"); })};
}

}  // namespace

const Target kTuneCache{"tune-cache", read, seeds};

}  // namespace gemmscope::fuzz
