// Every configuration of every registered kernel, on the real device of its back end. A test's name
// ends in KERNEL_PRECISION, so --gtest_filter='*/wgmma_bf16' picks one.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "cases/gemm/plan.hpp"
#include "cases/mlp/case.hpp"
#include "support/devices.hpp"
#include "support/examine.hpp"
#include "support/subjects.hpp"
#include "verify/reference.hpp"

namespace gemmscope::test {
namespace {

constexpr auto kEdges = std::to_array<std::int64_t>(
    {7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257});
// Rows of whole 16-byte pieces, which take a kernel's fast path, around the same edges.
constexpr auto kAlignedEdges =
    std::to_array<std::int64_t>({8, 24, 40, 56, 64, 72, 120, 128, 136, 248, 256, 264, 520});
constexpr std::array kEpilogues{kNoEpilogue, kBias, kBiasRelu};

class Conformance : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override {
    const RealDevice& real = real_device(kernel().backend);
    if (!real.device) GTEST_SKIP() << real.why_absent;
    device_ = real.device.get();
    if (const Refusal refusal = lacks_instructions(GetParam(), device_->info())) {
      GTEST_SKIP() << *refusal;
    }
  }

  void TearDown() override {
    if (IsSkipped()) return;
    if (configurations_ == 0 && sketched_) GTEST_SKIP() << "it refuses each of these problems";
    // In 8 bits or 2:4 a library takes few shapes. TakesAPlainProblem holds it to some.
    if (configurations_ == 0 && may_refuse_all_ && kernel().role == Role::vendor &&
        (precision().scales_x() || precision().sparse())) {
      GTEST_SKIP() << "the library refuses each of these problems";
    }
    EXPECT_GT(configurations_, 0) << "nothing ran";
  }

  static const Kernel& kernel() { return *GetParam().kernel; }
  static const Precision& precision() { return *GetParam().precision; }
  static bool on_gpu() { return kernel().backend == Backend::cuda; }

  /// Returns whether anything ran.
  bool check(const std::vector<Problem>& asked, Data data, bool may_refuse = false) {
    const std::vector<Problem> layers = within_rows_of(kernel(), asked);
    // One mistake fails on many shapes, and the first few say all that there is to say.
    constexpr int kMostReports = 12;
    if (reports_ >= kMostReports) return true;
    const Findings findings =
        examine(misled_about_routing(kernel()), *device_,
                reference_kernels(registered_kernels(), kernel().backend), layers, data);
    configurations_ += findings.configurations;
    std::string report;
    for (const std::string& fault : findings.faults) report += fault + '\n';
    if (findings.refusal && !may_refuse && (kernel().role != Role::vendor || sketched_)) {
      report = kernel().name + " refuses " + describe(layers, data) + ": " + *findings.refusal;
    }
    if (!report.empty()) {
      ++reports_;
      ADD_FAILURE() << report;
    }
    return findings.configurations > 0;
  }

  bool check(const Shape& shape, Data data, Epilogue epilogue, Type output,
             const Quantizing& variant = {}) {
    Problem problem = problem_of({shape}, precision(), variant);
    problem.epilogue = epilogue;
    problem.y.type = output;
    return check({problem}, data);
  }

  /// Takes the epilogues, output types and variants in turn from one call to the next.
  void check(const Shape& shape, Data data) {
    const std::size_t turn = turn_;
    const Epilogue epilogue = kEpilogues.at(turn % kEpilogues.size());
    Quantizing variant = next_variant();
    if (stalls(variant, shape.k, data)) variant.fast_accum = false;
    const bool ran = check(shape, data, epilogue,
                           turn / kEpilogues.size() % 2 == 0 ? narrow() : wide(), variant);
    // A library may have only the plainest form, and int8's plain sums are checked on every shape.
    if (!ran || precision().output == Type::i32)
      check(shape, data, kNoEpilogue, precision().output);
  }

  /// Problems that need not be plain. The rarer precisions get every third, to save a GPU's time.
  void check_all(const std::vector<Sketch>& sketches) {
    sketched_ = true;
    const std::string_view name = precision().name;
    const std::size_t step =
        name == "fp32" || name == "fp16" || name == "bf16" || !on_gpu() ? 1 : 3;
    for (std::size_t i = 0; i < sketches.size(); i += step) {
      const Problem problem = sketches[i].in(precision(), next_variant());
      check({problem}, data_for(problem, i % 4 != 3), !takes_every_problem(GetParam()));
    }
  }

  /// Three variants slip a place every third turn, or they would keep step with the epilogues.
  Quantizing next_variant() {
    const std::vector<Quantizing> variants = variants_of(precision());
    const std::size_t turn = turn_++;
    return variants.at((variants.size() == 3 ? turn + (turn / 3) : turn) % variants.size());
  }

  /// The types of real outputs.
  static Type narrow() { return outputs_of(precision(), kBias).front(); }
  static Type wide() { return outputs_of(precision(), kBias).back(); }

  void insist() { may_refuse_all_ = false; }

 private:
  Device* device_ = nullptr;
  std::size_t turn_ = 0;
  bool may_refuse_all_ = true;
  bool sketched_ = false;
  int configurations_ = 0;
  int reports_ = 0;
};

class Gemm : public Conformance {};

class Mlp : public Conformance {
 protected:
  void check_mlp(const Shape& hidden, Data data, std::int64_t classes = 10) {
    check(mlp_layers(hidden, classes, precision(), next_variant()), data);
  }
};

template <std::size_t Size>
std::int64_t pick(const std::array<std::int64_t, Size>& sizes, std::size_t index) {
  return sizes.at(index % Size);
}

// One shape for each kind of path, few and small enough for compute-sanitizer.
TEST_P(Gemm, Brief) {
  for (const Shape shape :
       {Shape{1, 136, 520}, {130, 264, 200}, {33, 10, 2056}, {67, 35, 77}, {9, 72, 1032}}) {
    check(shape, Data::integers);
  }
}

TEST_P(Gemm, BriefBeyondPlain) {
  check_all({{"130x144x208_e3_swiglu", {129, 0, 1}},
             {"67x35x77_b2_nn_bias_add_ldx79", {}, 2},
             {"72x136x200_tn_ldy144"},
             {"40x72x200_e3_tn", {65, 0, 130}},
             {"9x272x136_bias_geglu"},
             {"20x72x136_e4_nn", {3, 0, 9, 1}}});
}

TEST_P(Gemm, Layouts) {
  std::vector<Sketch> all;
  for (const char* shape : {"128x256x64", "136x264x200", "257x129x65", "8x72x1032", "1x63x127",
                            "264x8x72_outfp32", "64x64x4104"}) {
    for (const char* layout : {"_nn", "_tn", "_tt"}) all.push_back({std::string(shape) + layout});
  }
  // So that every third has another layout.
  all.insert(all.begin() + 4, {"5x1x9_tn"});
  all.insert(all.begin() + 11, {"70x33x1_nn"});
  check_all(all);
}

TEST_P(Gemm, Strides) {
  check_all({{"144x208x272_ldx288_ldw304_ldy224"},
             {"130x136x200_ldx203"},
             {"130x136x200_ldw201"},
             {"129x135x77_ldx80_ldw96_ldy144"},  // Odd sides in aligned rows.
             {"130x136x200_ldy137"},
             {"9x136x520_ldx528_ldw1040_ldy272"},
             {"144x272x208", {}, 16},
             {"130x264x200", {}, 2},
             {"7x72x264_bias", {}, 2},
             {"136x72x200_ldy73_outfp32", {}, 4},
             {"129x255x65_nn_ldx72_ldw256_ldy256", {}, 16},
             {"129x71x203_tn_ldx136_ldw72_ldy80", {}, 16},
             {"136x72x200_tn_ldx137_ldw75", {}, 2},
             {"72x136x129_tt_ldx80_ldw131_ldy139", {}, 8},
             {"33x10x2056_ldy16"}});
}

TEST_P(Gemm, Batches) {
  check_all({{"144x80x272_b3"},
             {"197x197x64_b5"},
             {"197x64x197_b5_nn"},
             {"129x257x72_b2_bias_relu"},
             {"64x72x197_b3_tn"},
             {"72x40x136_b2_tt_outfp32"},
             {"16x16x16_b300"},
             {"1x72x264_b7"},
             {"40x72x136_b3_stridex5448_stridew9800_stridey2888", {}, 16},
             {"40x72x136_b3_stridex5441_stridew9795_stridey2881"},
             // Heads, side by side in wider rows.
             {"70x70x64_b4_ldx256_stridex64_ldw256_stridew64"},
             {"70x64x70_b4_nn_ldw256_stridew64_ldy256_stridey64"},
             {"33x48x72_b3_bias_swiglu_add"},
             {"130x136x72_b3_add", {}, 2}});
}

TEST_P(Gemm, Epilogues) {
  constexpr auto kShapes = std::to_array<std::string_view>(
      {"144x288x208", "5x74x90", "129x272x72_outfp32", "16x528x1040", "257x130x65_ldy136",
       "136x144x200_nn", "72x272x136_tn"});
  std::vector<Sketch> all;
  for (const char* activation : {"", "_relu", "_gelu", "_silu", "_swiglu", "_geglu"}) {
    for (const char* rest : {"", "_bias", "_add", "_bias_add"}) {
      all.push_back(
          {fmt::format("{}{}{}", kShapes.at(all.size() % kShapes.size()), activation, rest)});
    }
  }
  // The usual ones where K is split, where a block takes several tiles, and in a single column.
  all.insert(all.end(), {{"24x144x8200_swiglu"},
                         {"70x136x8200_bias_gelu_add"},
                         {"3x2x40_geglu"},
                         {on_gpu() ? "1300x4112x72_bias_swiglu" : "300x1040x72_bias_swiglu"},
                         {on_gpu() ? "2305x2056x72_add" : "577x520x72_add"},
                         {"130x272x72_swiglu_add", {}, 2},
                         // C, with a pitch, in tiles that are cut short on both sides.
                         {"299x520x136_tn_bias_add_ldy528_outfp32"},
                         {"299x520x136_silu_add_ldy528"}});
  check_all(all);
}

TEST_P(Gemm, Experts) {
  check_all({{"400x144x272_e6", {0, 129, 0, 257, 14, 0}},  // Empty groups, and one over a tile.
             {"400x136x200_e6_nn", {0, 129, 0, 257, 14, 0}},
             {"136x72x400_e6_tn", {0, 129, 0, 257, 14, 0}},
             {"260x272x144_e4_swiglu", {0, 0, 260, 0}},  // One group has every row.
             {"72x136x260_e4_tn_outfp32", {0, 0, 260, 0}},
             {"300x136x72_e3_bias_add", {65, 17, 9}},  // Rows past the last offset.
             {"200x144x128_e3", {65, 17, 9}},
             {"40x72x300_e3_tn_add", {65, 0, 9}},
             {"40x72x136_e2", {0, 0}},
             {"600x32x48_e1024"},
             {"16x24x600_e1024_tn"},
             {"150x130x77_e5_bias_geglu"},
             {"16x272x1040_e32_swiglu"},  // A few rows for a few experts, as in decoding.
             {"150x71x77_e5_nn_ldx80_ldy73", {}, 2},
             {"35x71x150_e5_tn_bias_gelu_ldx40"},
             {"140x72x136_e3_ldw144_stridew10400_ldy80", {}, 16},
             {"90x40x72_e3_tt"},
             {on_gpu() ? "2100x1040x136_e8" : "530x264x72_e8"}});
}

TEST_P(Gemm, TakesAPlainProblem) {
  insist();
  check({128, 256, 384}, Data::normal, kNoEpilogue, precision().output);
}

TEST_P(Gemm, EdgesOfMWithAlignedRows) {
  for (std::size_t i = 0; i < kEdges.size(); ++i) {
    check({kEdges.at(i), pick(kAlignedEdges, 5 * i), pick(kAlignedEdges, (3 * i) + 4)},
          i % 4 == 3 ? Data::normal : Data::integers);
  }
}

TEST_P(Gemm, EdgesOfN) {
  for (std::size_t i = 0; i < kEdges.size(); ++i) {
    check({pick(kEdges, (7 * i) + 11), kEdges.at(i), pick(kAlignedEdges, 2 * i)},
          i % 4 == 1 ? Data::normal : Data::integers);
  }
}

TEST_P(Gemm, EdgesOfK) {
  for (std::size_t i = 0; i < kEdges.size(); ++i) {
    check({pick(kEdges, (5 * i) + 3), pick(kEdges, (11 * i) + 16), kEdges.at(i)},
          i % 4 == 2 ? Data::normal : Data::integers);
  }
}

TEST_P(Gemm, SidesOfOne) {
  for (const Shape shape : {Shape{1, 1, 1},
                            {1, 2, 1},
                            {130, 70, 1},
                            {1, 300, 264},
                            {300, 1, 264},
                            {2, 3, 5},
                            {3, 260, 36},
                            {4, 12, 1028}}) {
    check(shape, shape.m % 2 == 0 ? Data::normal : Data::integers);
  }
}

TEST_P(Gemm, TenColumns) {
  for (const std::int64_t m : {1, 5, 16, 129, 1000}) {
    check({m, 10, m == 5 ? 1001 : 2048}, m == 129 ? Data::normal : Data::integers);
  }
}

TEST_P(Gemm, EveryEpilogueAndOutputType) {
  for (const Shape shape : {Shape{136, 200, 584}, {5, 37, 90}}) {
    for (const Epilogue epilogue : kEpilogues) {
      for (const Type output : outputs_of(precision(), epilogue)) {
        check(shape, output == wide() ? Data::integers : Data::normal, epilogue, output);
      }
    }
  }
}

// The first shape is one that libraries take.
TEST_P(Gemm, EveryScaling) {
  if (!precision().scales_w()) GTEST_SKIP() << "it has no scales";
  for (const Quantizing& variant : variants_of(precision())) {
    for (const Shape shape : {Shape{144, 208, 592}, {5, 37, 333}, {20, 10, 4224}}) {
      for (const Epilogue epilogue : {kNoEpilogue, kBiasRelu}) {
        for (const Type output : outputs_of(precision(), epilogue)) {
          const bool whole =
              (epilogue == kNoEpilogue) == (output == Type::bf16 || output == Type::f16);
          check(shape, whole ? Data::integers : Data::normal, epilogue, output, variant);
        }
      }
    }
  }
}

// The first five are ones that libraries take.
TEST_P(Gemm, BlockScales) {
  if (!precision().microscaled) GTEST_SKIP() << "its format has no blocks";
  for (const Sketch& sketch : std::vector<Sketch>{{"132x384x640"},
                                                  {"1x264x1040_bias"},
                                                  {"67x136x144_add_outfp32"},
                                                  {"270x400x384_e5_swiglu", {129, 0, 1, 130, 6}},
                                                  {"16x256x1024_e32"},
                                                  {"129x131x333"},
                                                  {"40x130x77_e3_bias_geglu"}}) {
    const Problem problem = sketch.in(precision());
    const bool may_refuse =
        problem.experts > 1 && kernel().name != "wgmma" && kernel().role != Role::vendor;
    check({problem}, data_for(problem, true), may_refuse);
    check({problem}, Data::normal, may_refuse);
  }
}

TEST_P(Gemm, SumsBeyondWhatAFloatHolds) {
  if (precision().output != Type::i32) GTEST_SKIP() << "its sums are not integers";
  for (const Shape shape : {Shape{1, 64, 27648}, {16, 10, 27648}, {144, 272, 27648}}) {
    check(shape, Data::bright, kNoEpilogue, Type::i32);
    check(shape, Data::bright, kBias, Type::f32);
  }
}

TEST_P(Gemm, WeightsWithMoreZerosThanPruningLeaves) {
  if (!precision().sparse()) GTEST_SKIP() << "it is dense";
  for (const Shape shape : {Shape{3, 136, 520}, {130, 264, 203}, {33, 10, 2058}, {16, 64, 5}}) {
    check(shape, Data::holes);
  }
}

TEST_P(Gemm, SparseShapesThatALibraryTakes) {
  if (!precision().sparse()) GTEST_SKIP() << "it is dense";
  insist();
  EXPECT_TRUE(check({1, 144, 528}, Data::integers, kBiasRelu, Type::bf16));
  EXPECT_TRUE(check({136, 272, 2064}, Data::normal, kBias, Type::bf16));
  EXPECT_TRUE(check({67, 64, 256}, Data::holes, kNoEpilogue, Type::bf16));
}

TEST_P(Gemm, WeightsFarFromTheirNeighbours) {
  if (!precision().lossless) GTEST_SKIP() << "it has no outliers";
  for (const Data data : {Data::few_outliers, Data::many_outliers}) {
    for (const Shape shape : {Shape{1, 40, 4100}, {13, 70, 1000}, {30, 33, 8192}, {70, 136, 523}}) {
      check(shape, data, kNoEpilogue, Type::f32);
    }
  }
}

TEST_P(Gemm, ValuesBeyondTheRangeOfFp16) {
  if (precision().operand != Type::f32) GTEST_SKIP() << "its operands are not FP32";
  for (const Data data : {Data::tiny_x, Data::huge_x, Data::mixed}) {
    for (const Shape shape : {Shape{130, 136, 520}, {5, 10, 4099}}) {
      check(shape, data, kNoEpilogue, Type::f32);
    }
  }
}

// Few tiles and a long K, which is where a kernel splits K.
TEST_P(Gemm, LongSums) {
  check({3, 72, 16384}, Data::normal);
  check({70, 136, 8200}, Data::integers);
  check({129, 40, 4099}, Data::integers);
  check({16, 24, 27648}, Data::positive);
  check({260, 248, 4096}, Data::normal);
}

TEST_P(Gemm, KeepsTheTailOfASplitSum) {
  if (kernel().role == Role::vendor && on_gpu()) {
    GTEST_SKIP() << "cuBLAS 13.1.0 gives 11520 here on an H100, which a study reports as wrong";
  }
  check({1, 8, 11528}, Data::ones, kNoEpilogue, wide());
}

// More tiles than any GPU has SMs, so that a block takes several and the last wave is part-filled.
TEST_P(Gemm, ManyTiles) {
  const std::int64_t scale = on_gpu() ? 1 : 4;
  check({(2304 / scale) + 1, 4104 / scale, 136}, Data::integers);
  check({1540 / scale, 3080 / scale, 1096}, Data::normal);
  check({12, 40008 / scale, 264}, Data::integers);
  check({70001 / scale, 10, 72}, Data::integers);
}

TEST_P(Gemm, RealShapes) {
  const std::int64_t hidden = on_gpu() ? 8192 : 256;
  const bool fast = on_gpu() && kernel().role != Role::lesson;
  for (const std::int64_t batch : {1, fast ? 512 : 16}) {
    check({batch, hidden, 27648}, Data::normal, kNoEpilogue, precision().output);
  }
  for (const std::int64_t batch : {1, 64, fast ? 4096 : 256}) {
    check({batch, 10, 8192}, Data::normal, kNoEpilogue,
          precision().output == Type::i32 ? Type::i32 : wide());
  }
}

TEST_P(Mlp, Brief) {
  check_mlp({3, 264, 136}, Data::integers);
  check_mlp({130, 520, 200}, Data::normal);
}

TEST_P(Mlp, Edges) {
  if (kernel().mlp_configs) {
    for (std::size_t i = 0; i < kEdges.size(); ++i) {
      check_mlp({kEdges.at(i), pick(kAlignedEdges, (5 * i) + 1), pick(kAlignedEdges, 3 * i)},
                i % 3 == 2 ? Data::normal : Data::integers);
    }
    check_mlp({20, 136, 8200}, Data::normal);
    check_mlp({2305, 4104, 136}, Data::integers);
    check_mlp({70, 264, 72}, Data::integers, 16);
  }
  check_mlp({1, 1, 1}, Data::integers, 1);
  check_mlp({65, 131, 77}, Data::integers, 3);
  check_mlp({17, 264, 520}, Data::positive);
}

TEST_P(Mlp, EveryScaling) {
  if (!precision().scales_w()) GTEST_SKIP() << "it has no scales";
  for (const Quantizing& variant : variants_of(precision())) {
    check(mlp_layers({48, 272, 400}, 16, precision(), variant), Data::normal);
  }
}

TEST_P(Mlp, RealShapes) {
  const bool fast = on_gpu() && kernel().role != Role::lesson;
  check(mlp_layers({fast ? 256 : 2, on_gpu() ? 8192 : 256, 27648}, 10, precision()), Data::normal);
}

INSTANTIATE_TEST_SUITE_P(Conformance, Gemm, testing::ValuesIn(subjects(true)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Conformance, Mlp, testing::ValuesIn(subjects(false)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace gemmscope::test
