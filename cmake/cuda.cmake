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
  set(archs 75 80 90)
  # Making PTX is most of nvcc's work, and our source branches only at 8.0 and 9.0. So each of
  # these architectures takes the PTX of an older one.
  set(derived_archs 86 89 120)
  set(ptx_archs 80 80 90)
  foreach(arch ptx IN ZIP_LISTS derived_archs ptx_archs)
    set(wanted $<IN_LIST:${ptx}-real,$<TARGET_PROPERTY:CUDA_ARCHITECTURES>>)
    set(option --generate-code=arch=compute_${ptx}$<COMMA>code=sm_${arch})
    add_compile_options($<$<AND:$<COMPILE_LANGUAGE:CUDA>,${wanted}>:${option}>)
  endforeach()
elseif(archs STREQUAL "auto")
  # The cards in this machine, or Hopper where there is none. PTX serves every other card.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE cards ERROR_QUIET)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known)
  string(REPLACE "." "" cards "${cards}")
  string(REGEX MATCHALL "[^\r\n]+" cards "${cards}")
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  # This drops a card that is newer than nvcc, and the complaint of a broken driver.
  set(archs "")
  foreach(arch IN LISTS known)
    if(arch IN_LIST cards)
      list(APPEND archs ${arch})
    endif()
  endforeach()
  if(NOT archs)
    set(archs 90)
  endif()
endif()

# Sets `result` to machine code for each chosen architecture from `oldest` on, and PTX for `oldest`.
# Code from the PTX of 7.5 has no cp.async, so a build that covers every card adds that of 8.0.
function(gemmscope_architectures result oldest)
  set(chosen ${oldest}-virtual)
  if(GEMMSCOPE_CUDA_ARCHS STREQUAL "all")
    list(APPEND chosen ${oldest}-real)
    if(oldest LESS 80)
      list(APPEND chosen 80-virtual)
    endif()
  endif()
  foreach(arch IN LISTS archs)
    if(arch GREATER_EQUAL oldest)
      list(APPEND chosen ${arch}-real)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES chosen)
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
