# Linking gemmscope_kernels puts every kernel of this build in the registry.
add_library(gemmscope_kernels INTERFACE)

# Builds each source file of `folder` and links it with the libraries that follow. The objects are
# passed on one by one: a static library would drop a kernel, since nothing refers to it by name.
function(gemmscope_kernel_folder folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cu ${folder}/*.cpp)
  set(target gemmscope_kernels_${folder})
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC gemmscope_core ${ARGN})
  target_link_libraries(gemmscope_kernels INTERFACE ${target} $<TARGET_OBJECTS:${target}>)
endfunction()

if(GEMMSCOPE_HAVE_ONEDNN)
  gemmscope_kernel_folder(cpu gemmscope::onednn)
endif()
