file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_train STATIC ${sources})
target_link_libraries(gemmscope_train PUBLIC gemmscope_study)
