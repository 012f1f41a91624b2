# Finds CUDA 13 and chooses the architectures. Sets GEMMSCOPE_HAVE_CUDA.

set(GEMMSCOPE_HAVE_CUDA OFF)
if(NOT GEMMSCOPE_CUDA)
  return()
endif()
find_package(CUDAToolkit 13 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "CUDA 13 was not found: building without the GPU back end")
  return()
endif()
set(GEMMSCOPE_HAVE_CUDA ON)

set(GEMMSCOPE_CUDA_ARCHS "auto" CACHE STRING
    "Compute capabilities to build machine code for: a list such as 89;90, all, or auto")
set(archs ${GEMMSCOPE_CUDA_ARCHS})
if(archs STREQUAL "all")
  set(archs 75 80 86 89 90 120)
elseif(archs STREQUAL "auto")
  # The cards in this machine, or Hopper where there is none. PTX serves every other card.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE cards ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" archs "${cards}")
  string(REPLACE "." "" archs "${archs}")
  list(REMOVE_DUPLICATES archs)
  if(NOT archs)
    set(archs 90)
  endif()
endif()

# Sets `result` to machine code for each chosen architecture from `oldest` on, and PTX for `oldest`.
function(gemmscope_architectures result oldest)
  set(chosen ${oldest}-virtual)
  foreach(arch IN LISTS archs)
    if(arch EQUAL 90)
      list(APPEND chosen 90a-real)
    elseif(arch GREATER_EQUAL oldest)
      list(APPEND chosen ${arch}-real)
    endif()
  endforeach()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

gemmscope_architectures(CMAKE_CUDA_ARCHITECTURES 75)
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)

# CMake 3.25.1 does not know nvcc's flag for C++20.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--expt-relaxed-constexpr>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall;-Xcompiler=-Wextra>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wno-missing-field-initializers>")

include(${CMAKE_CURRENT_LIST_DIR}/generate.cmake)
