#include "cuda/libraries.hpp"

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <array>
#include <string>

#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope::cuda {

void* find_function(Library library, const char* name) {
  constexpr std::array kNames{"cublas", "cublasLt", "cusolver"};
  constexpr int kToolkit = CUDART_VERSION / 1000;
  // In CUDA 12 and 13, cuSOLVER's number is one behind.
  const std::string file = fmt::format("lib{}.so.{}", kNames.at(static_cast<std::size_t>(library)),
                                       library == Library::cusolver ? kToolkit - 1 : kToolkit);
  void* loaded = os::load_library(file.c_str());
  if (void* function = loaded == nullptr ? nullptr : os::find_symbol(loaded, name)) return function;
  // The health check and its epilog go by the first words, and blame no card for this.
  throw DeviceError(fmt::format(
      "cannot load {}{}: install CUDA {}'s libraries, or name their folder in LD_LIBRARY_PATH",
      file, loaded == nullptr ? "" : fmt::format(", which has no {}", name), kToolkit));
}

}  // namespace gemmscope::cuda
