#include "cuda/libraries.hpp"

#include <fmt/format.h>

#include <array>

#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope::cuda {

void* find_function(Library library, const char* name) {
  // As CUDA 13 numbers them.
  constexpr std::array kFiles{"libcublas.so.13", "libcublasLt.so.13", "libcusolver.so.12"};
  const char* file = kFiles.at(static_cast<std::size_t>(library));
  void* loaded = os::load_library(file);
  if (loaded == nullptr) {
    throw DeviceError(fmt::format(
        "cannot load {}: install CUDA 13's libraries, or name their folder in LD_LIBRARY_PATH",
        file));
  }
  void* function = os::find_symbol(loaded, name);
  if (function == nullptr) throw DeviceError(fmt::format("{} has no {}", file, name));
  return function;
}

}  // namespace gemmscope::cuda
