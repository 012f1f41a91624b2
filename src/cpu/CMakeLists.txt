if(GEMMSCOPE_HAVE_ONEDNN)
  add_library(gemmscope_cpu STATIC arrays.cpp ceilings.cpp describe.cpp device.cpp loops.cpp
                                   threads.cpp)
  target_link_libraries(gemmscope_cpu PRIVATE gemmscope::onednn)
  # A ceiling must be as high in a debug build, and its multiply and add must be one instruction.
  set_source_files_properties(loops.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
else()
  add_library(gemmscope_cpu STATIC absent.cpp)
endif()
target_sources(gemmscope_cpu PRIVATE rapl.cpp)
target_link_libraries(gemmscope_cpu PUBLIC gemmscope_core)
