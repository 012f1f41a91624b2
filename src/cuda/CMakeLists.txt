add_library(gemmscope_cuda STATIC absent.cpp)
target_link_libraries(gemmscope_cuda PUBLIC gemmscope_core)
