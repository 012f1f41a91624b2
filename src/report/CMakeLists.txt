file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_report STATIC ${sources})
target_link_libraries(gemmscope_report PUBLIC gemmscope_analysis)
