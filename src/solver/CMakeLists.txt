file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_solver STATIC ${sources})
target_link_libraries(gemmscope_solver PUBLIC gemmscope_study)
