# Two tables that would be hundreds of lines of near repeats if they were written out.

set(GEMMSCOPE_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)

# cuBLASLt has no call that names a tile, so the names come from its header's enumerators.
find_file(GEMMSCOPE_CUBLASLT_HEADER cublasLt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
file(STRINGS ${GEMMSCOPE_CUBLASLT_HEADER} tiles REGEX "^ *CUBLASLT_MATMUL_TILE_[0-9]+x[0-9]+ =")
list(TRANSFORM tiles REPLACE "^ *(CUBLASLT_MATMUL_TILE_([0-9x]+)).*" "{\\1, \"\\2\"},\n")
string(JOIN "" tiles ${tiles})
file(CONFIGURE OUTPUT ${GEMMSCOPE_GENERATED_DIR}/cublaslt_tiles.inc CONTENT "${tiles}")

# A wgmma instruction names each of its sums, and inline PTX has no loops: one overload a shape.
set(template [[
__device__ inline void wgmma(@element@ /*type*/, float (&d)[@count@], std::uint64_t a, std::uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n@n@k16.f32.@type@.@type@ {@names@}, %@count@, %@next@, 1, 1, 1, 0, 0;"
               : @sums@
               : "l"(a), "l"(b));
}
]])
set(types f16 bf16)
set(elements __half __nv_bfloat16)
set(overloads "")
foreach(n RANGE 8 256 8)
  math(EXPR count "${n} / 2")
  math(EXPR last "${count} - 1")
  math(EXPR next "${count} + 1")
  set(names "%0")
  set(sums "\"+f\"(d[0])")
  foreach(i RANGE 1 ${last})
    string(APPEND names ", %${i}")
    string(APPEND sums ", \"+f\"(d[${i}])")
  endforeach()
  foreach(type element IN ZIP_LISTS types elements)
    string(CONFIGURE "${template}" overload @ONLY)
    string(APPEND overloads "${overload}")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT ${GEMMSCOPE_GENERATED_DIR}/wgmma_shapes.inc CONTENT "${overloads}" @ONLY)
