# What keeps a clean build short.

# Parses the headers that nearly every host file includes only once, which saves a quarter of their
# build. The targets share one copy, so their files' options may differ only in how they optimize.
function(gemmscope_share_headers first)
  target_precompile_headers(gemmscope_${first} PRIVATE
    <fmt/format.h> <fmt/ranges.h> <algorithm> <cmath> <filesystem> <functional> <map> <memory>
    <optional> <set> <span> <vector>)
  foreach(part IN LISTS ARGN)
    target_precompile_headers(gemmscope_${part} REUSE_FROM gemmscope_${first})
  endforeach()
endfunction()

set(calculators core study train solver)
set(readers analysis io sources)
set(clerks report page profile bench)
gemmscope_share_headers(${calculators})
gemmscope_share_headers(${readers} ${clerks})

# Code that only moves text and results about gains nothing from being optimized for longer.
foreach(part IN LISTS readers)
  target_compile_options(gemmscope_${part} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
foreach(part IN LISTS clerks)
  target_compile_options(gemmscope_${part} PRIVATE $<$<CONFIG:Release>:-Og>)
endforeach()
set(planners study/choice study/crossover study/crossover_plan study/plan study/resume
             study/tune_cache solver/race_plan)
list(TRANSFORM planners REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
set_source_files_properties(${planners}
  TARGET_DIRECTORY gemmscope_study gemmscope_solver
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Og>)

if(GEMMSCOPE_SANITIZE)
  # Checked code is too slow to run unoptimized, and elsewhere too slow to optimize.
  foreach(part IN LISTS calculators ITEMS cpu kernels_cpu)
    target_compile_options(gemmscope_${part} PRIVATE -O1)
  endforeach()
endif()
