cmake_minimum_required(VERSION 3.25...4.4)
project(gemmscope VERSION 0.1.0 LANGUAGES CXX)

option(GEMMSCOPE_CUDA "Build the CUDA back end where nvcc is found" ON)
option(GEMMSCOPE_ONEDNN "Build the CPU back end where oneDNN is found" ON)
option(GEMMSCOPE_TESTS "Build the tests" ON)
option(GEMMSCOPE_WERROR "Treat warnings and register spills as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_COMPILE_WARNING_AS_ERROR ${GEMMSCOPE_WERROR})
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
                    "$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>")

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
include(cmake/cuda.cmake)

add_subdirectory(src/core)
add_subdirectory(src/cuda)
add_subdirectory(kernels)
