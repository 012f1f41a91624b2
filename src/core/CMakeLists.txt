file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gemmscope_core STATIC ${sources})
target_include_directories(gemmscope_core PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gemmscope_core PUBLIC fmt::fmt Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
