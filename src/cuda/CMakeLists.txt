if(GEMMSCOPE_HAVE_CUDA)
  add_library(gemmscope_cuda STATIC arrays.cu burst_timer.cpp cast.cu ceilings.cpp cublas_handle.cpp
                                    describe.cpp device.cpp dot_int8.cu graph.cpp libraries.cpp
                                    link.cpp loops.cu nvml.cpp quantize.cu)
  target_link_libraries(gemmscope_cuda PUBLIC CUDA::cudart_static)
  # Where libraries.cpp finds cuBLAS and cuSOLVER.
  target_link_options(gemmscope_cuda PUBLIC "LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR}")
else()
  add_library(gemmscope_cuda STATIC absent.cpp)
  if(NOT GEMMSCOPE_CUDA)
    target_compile_definitions(gemmscope_cuda PRIVATE GEMMSCOPE_CUDA_OFF)
  endif()
endif()
target_link_libraries(gemmscope_cuda PUBLIC gemmscope_core)
