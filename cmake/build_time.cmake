# What keeps a clean build short.

set(calculators core study train solver)
set(readers analysis io sources)
set(clerks report page profile bench)

# Half of a host file's build goes to templates that its neighbours instantiate too.
foreach(part IN LISTS calculators readers clerks)
  set_target_properties(gemmscope_${part} PROPERTIES UNITY_BUILD ${GEMMSCOPE_UNITY}
                                                     UNITY_BUILD_BATCH_SIZE 0)
endforeach()

# Code that only moves text and results about gains nothing from being optimized for longer.
foreach(part IN LISTS readers)
  target_compile_options(gemmscope_${part} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
foreach(part IN LISTS clerks)
  target_compile_options(gemmscope_${part} PRIVATE $<$<CONFIG:Release>:-Og>)
endforeach()

if(GEMMSCOPE_SANITIZE)
  # Checked code is too slow to run unoptimized, and elsewhere too slow to optimize.
  foreach(part IN LISTS calculators ITEMS cpu kernels_cpu)
    target_compile_options(gemmscope_${part} PRIVATE -O1)
  endforeach()
endif()
