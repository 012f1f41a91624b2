# Tables that would be hundreds of lines of near repeats if they were written out.

set(GEMMSCOPE_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)

# cuBLASLt has no call that names a tile, so the names come from its header's enumerators.
find_file(GEMMSCOPE_CUBLASLT_HEADER cublasLt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
file(STRINGS ${GEMMSCOPE_CUBLASLT_HEADER} tiles REGEX "^ *CUBLASLT_MATMUL_TILE_[0-9]+x[0-9]+ =")
list(TRANSFORM tiles REPLACE "^ *(CUBLASLT_MATMUL_TILE_([0-9x]+)).*" "{\\1, \"\\2\"},\n")
string(JOIN "" tiles ${tiles})
file(CONFIGURE OUTPUT ${GEMMSCOPE_GENERATED_DIR}/cublaslt_tiles.inc CONTENT "${tiles}")

# Inline PTX names each register and type, and has no loops: one overload a format and shape.
set(mma_template [[
__device__ inline void mma(@format@ /*format*/, @sum@* d, const unsigned (&a)[4], unsigned b_low, unsigned b_high) {
  asm("mma.sync.aligned.m16n8@depth@.row.col.@types@.@sum_type@ {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : @sums@
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}
]])
set(shared_template [[
template <bool kTransposedA = false, bool kTransposedB = false>
__device__ void wgmma(@format@ /*format*/, @sum@ (&d)[@count@], std::uint64_t a, std::uint64_t b, bool add = true) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, @in2@, 0; wgmma.mma_async.sync.aligned.m64n@n@@depth@.@types@ {@names@}, @in0@, @in1@, p@signs@; }"
               : @sums@
               : "l"(a), "l"(b), "r"(static_cast<unsigned>(add)), "n"(int{kTransposedA}), "n"(int{kTransposedB}));
}
]])
set(register_template [[
__device__ inline void wgmma(@format@ /*format*/, float (&d)[@count@], const unsigned (&a)[4], std::uint64_t b, bool add = true) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, @in5@, 0; wgmma.mma_async.sync.aligned.m64n@n@k16.@types@ {@names@}, {@in0@, @in1@, @in2@, @in3@}, @in4@, p, 1, 1, 0; }"
               : @sums@
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(static_cast<unsigned>(add)));
}
]])
set(sparse_template [[
template <int kPair>
__device__ void sparse_wgmma(float (&d)[@count@], std::uint64_t a, std::uint64_t b, unsigned places) {
  asm volatile("wgmma.mma_async.sp.sync.aligned.m64n@n@k32.f32.bf16.bf16 {@names@}, @in0@, @in1@, @in2@, @in3@, 1, 1, 1, 0, 0;"
               : @sums@
               : "l"(a), "l"(b), "r"(places), "n"(kPair));
}
]])

# Appends `template` to `text`, for `count` sums in the format of `row`: the C++ type, the
# instruction's depth and types, and its operands for signs and transposition.
function(gemmscope_overload text template row count)
  string(REGEX MATCH "^(.+)/(.+)/((...).+)/(.*)$" row "${row}")
  set(format "${CMAKE_MATCH_1}")
  set(depth ${CMAKE_MATCH_2})
  set(types ${CMAKE_MATCH_3})
  set(sum_type ${CMAKE_MATCH_4})
  set(signs "${CMAKE_MATCH_5}")
  set(sum float)
  set(constraint f)
  if(sum_type STREQUAL s32)
    set(sum int)
    set(constraint r)
  endif()
  math(EXPR n "2 * ${count}")
  math(EXPR last "${count} - 1")
  foreach(i RANGE ${last})
    list(APPEND names "%${i}")
    list(APPEND sums "\"+${constraint}\"(d[${i}])")
  endforeach()
  list(JOIN names ", " names)
  list(JOIN sums ", " sums)
  foreach(i RANGE 6)
    math(EXPR place "${count} + ${i}")
    set(in${i} "%${place}")
  endforeach()
  string(CONFIGURE "${signs}" signs @ONLY)
  string(CONFIGURE "${template}" overload @ONLY)
  set(${text} "${${text}}${overload}" PARENT_SCOPE)
endfunction()

set(formats
    "Fp16/k16/f32.f16.f16/, 1, 1, @in3@, @in4@"
    "Bf16/k16/f32.bf16.bf16/, 1, 1, @in3@, @in4@"
    "Tf32/k8/f32.tf32.tf32/, 1, 1"
    "Int8/k32/s32.s8.s8/"
    "Fp8<Type::e4m3, Type::e4m3>/k32/f32.e4m3.e4m3/, 1, 1"
    "Fp8<Type::e4m3, Type::e5m2>/k32/f32.e4m3.e5m2/, 1, 1"
    "Fp8<Type::e5m2, Type::e4m3>/k32/f32.e5m2.e4m3/, 1, 1")
set(overloads "")
foreach(row IN LISTS formats)
  gemmscope_overload(overloads "${mma_template}" "${row}" 4)
endforeach()
file(CONFIGURE OUTPUT ${GEMMSCOPE_GENERATED_DIR}/mma_formats.inc CONTENT "${overloads}" @ONLY)

set(overloads "")
list(GET formats 0 fp16)
list(GET formats 1 bf16)
foreach(count RANGE 8 128 8)
  foreach(row IN LISTS formats)
    gemmscope_overload(overloads "${shared_template}" "${row}" ${count})
  endforeach()
  gemmscope_overload(overloads "${register_template}" "${fp16}" ${count})
  gemmscope_overload(overloads "${register_template}" "${bf16}" ${count})
  gemmscope_overload(overloads "${sparse_template}" "${bf16}" ${count})
endforeach()
file(CONFIGURE OUTPUT ${GEMMSCOPE_GENERATED_DIR}/wgmma_shapes.inc CONTENT "${overloads}" @ONLY)
