# With GEMMSCOPE_FUZZ this is the whole build: the parsers, instrumented, and gemmscope_fuzz.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "GEMMSCOPE_FUZZ needs clang: set CXX=clang++ for a new build folder")
endif()

add_compile_options(-fsanitize=fuzzer -O1 -gline-tables-only)

add_subdirectory(${PROJECT_SOURCE_DIR}/src src)

# Parsers whose libraries would bring in the whole study, and what they need to link.
set(lone_files bench/options/benchmark_flags.cpp bench/options/device_choice.cpp
               bench/options/values.cpp src/cases/gemm/tune_cache.cpp src/cpu/absent.cpp
               src/cuda/absent.cpp)
list(TRANSFORM lone_files PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
find_package(nlohmann_json 3 REQUIRED)

add_executable(gemmscope_fuzz main.cpp ../made_up.cpp ../paths.cpp ${targets} ${lone_files})
target_include_directories(gemmscope_fuzz PRIVATE ${PROJECT_SOURCE_DIR} ..)
target_link_libraries(gemmscope_fuzz PRIVATE gemmscope_io gemmscope_sources gemmscope_report
                                             nlohmann_json::nlohmann_json)
target_link_options(gemmscope_fuzz PRIVATE -fsanitize=fuzzer)
set_source_files_properties(../paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "GEMMSCOPE_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";GEMMSCOPE_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
