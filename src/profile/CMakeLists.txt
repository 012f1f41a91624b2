file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_profile STATIC ${sources})
target_link_libraries(gemmscope_profile PUBLIC gemmscope_study gemmscope_report)
