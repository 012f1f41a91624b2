#pragma once

// NVIDIA's maths libraries are loaded by their first call. Linked, they would cost every command
// 250 MB, and the program would not start on a machine without them.

#include <cstdint>

namespace gemmscope::cuda {

enum class Library : std::uint8_t { cublas, cublaslt, cusolver };

/// Throws DeviceError if the library or its function is missing.
void* find_function(Library library, const char* name);

template <typename Function>
Function* function_in(Library library, const char* name) {
  return reinterpret_cast<Function*>(find_function(library, name));
}

}  // namespace gemmscope::cuda

/// A library's function, with the type that its header gives it. It is looked up once. The name
/// must be the one that the library exports, and so no macro.
#define GEMMSCOPE_FROM(library, name)                                             \
  ([] {                                                                           \
    static const auto kFunction = ::gemmscope::cuda::function_in<decltype(name)>( \
        ::gemmscope::cuda::Library::library, #name);                              \
    return kFunction;                                                             \
  }())
