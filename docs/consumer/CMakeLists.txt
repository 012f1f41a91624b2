cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(gemmscope 0.1 REQUIRED)
find_package(CUDAToolkit REQUIRED)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE gemmscope::gemm CUDA::cudart_static)
