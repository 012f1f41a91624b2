file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_analysis STATIC ${sources})
target_link_libraries(gemmscope_analysis PUBLIC gemmscope_core)
