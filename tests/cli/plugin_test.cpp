// --plugin on the CPU.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "bench/run/all_cards.hpp"
#include "os/process.hpp"
#include "support/plugins.hpp"

namespace gemmscope::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// It has few headers, so that it compiles quickly.
constexpr const char* kPrelude = R"(
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct Job { const float* x; const float* w; float* y; int64_t m, n, k; };
static void* multiply(void* data) {
  const Job j = *(Job*)data;
  for (int64_t i = 0; i < j.m * j.n; ++i) {
    float sum = 0;
    for (int64_t p = 0; p < j.k; ++p) sum += j.x[i / j.n * j.k + p] * j.w[i % j.n * j.k + p];
    j.y[i] = sum;
  }
  return nullptr;
}
static int calls = 0;
extern "C" int gemmscope_gemm_v1(const void* x, const void* w, void* y, int64_t m, int64_t n,
                                 int64_t k, const char* precision, void*) {
  Job job{(const float*)x, (const float*)w, (float*)y, m, n, k};
  const bool fp32 = strcmp(precision, "fp32") == 0;
  ++calls;
)";

std::size_t count_of(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class Plugin : public PluginTest {
 protected:
  void SetUp() override {
    if (gemmscope("list --device cpu").status == 3) GTEST_SKIP() << "this build has no oneDNN";
    if (!os::find_program("c++")) GTEST_SKIP() << "this machine has no C++ compiler";
  }

  /// Writes a right fp32 kernel that runs `first` before its work, and returns the option for it.
  std::string plugin(const std::string& file, const std::string& first = "",
                     const std::string& globals = "") {
    write_file(folder / file,
               fmt::format("{}{}\nif (!fp32) return 1;\nmultiply(&job);\nreturn 0;\n}}\n{}\n",
                           kPrelude, first, globals));
    return fmt::format(" --plugin '{}'", file);
  }

  Outcome fp32(const std::string& arguments) {
    return study("--device cpu --precision fp32 " + arguments);
  }
};

TEST_F(Plugin, ARightKernelRacesTheVendor) {
  const Outcome outcome = study("--device cpu 9x7x33 --verbose" + plugin("mine.cpp"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(row("9x7x33/fp32/mine"), "ok");
  EXPECT_EQ(row("9x7x33/fp32/onednn"), "ok");
  EXPECT_EQ(row("9x7x33/bf16/mine"), "skipped: it declines, returning 1");
  EXPECT_EQ(row("9x7x33/fp8/mine"), "absent");
  EXPECT_THAT(outcome.out, ContainsRegex("fp32 +mine +FMA .* plug-in"));
  EXPECT_EQ(count_of(outcome.out, "it declines"), 1) << outcome.out;
  EXPECT_THAT(
      study("--device cpu 9x7x33 --plugin mine.cpp").out,
      AllOf(ContainsRegex("fp32 +FMA +mine +[0-9.]+ .s"), HasSubstr("as fast as the vendor")));
}

TEST_F(Plugin, EachPrecisionHasItsDocumentedTypes) {
  const std::string typed = plugin("typed.cpp", R"(
    const auto each = [&](auto* a, auto* b, auto* out, auto sum, auto read, auto write) {
      for (int64_t i = 0; i < m * n; ++i) {
        sum = 0;
        for (int64_t p = 0; p < k; ++p) sum += read(a[i / n * k + p]) * read(b[i % n * k + p]);
        out[i] = write(sum);
      }
      return 0;
    };
    const auto same = [](auto value) { return value; };
    const auto widen = [](uint16_t bits) { return __builtin_bit_cast(float, bits << 16); };
    const auto narrow = [](float sum) { return (__builtin_bit_cast(uint32_t, sum) + 0x8000) >> 16; };
    if (!strcmp(precision, "fp64")) return each((double*)x, (double*)w, (double*)y, 0.0, same, same);
    if (!strcmp(precision, "int8")) return each((int8_t*)x, (int8_t*)w, (int32_t*)y, 0, same, same);
    if (!strncmp(precision, "bf16", 4))
      return each((uint16_t*)x, (uint16_t*)w, (uint16_t*)y, 0.0f, widen, narrow);
    return each((float*)x, (float*)w, (float*)y, 0.0f, same, same);
  )");
  const Outcome outcome = study(
      "--device cpu 5x6x64 --verbose --kernel typed --precision "
      "fp64,fp32-split,tf32,bf16,bf16-sparse,int8,fp8" +
      typed);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* precision : {"fp64", "fp32-split", "tf32", "bf16", "bf16-sparse", "int8"}) {
    EXPECT_EQ(row(fmt::format("5x6x64/{}/typed", precision)), "ok") << precision;
  }
  EXPECT_EQ(row("5x6x64/fp8/typed"), "skipped: it needs scales, which a plug-in is not given");
  EXPECT_THAT(outcome.out,
              AllOf(ContainsRegex("bf16 +typed +\\? "), Not(HasSubstr("the fastest row on"))));

  study("--device cpu 5x6x64 --precision fp32,bf16 --output-type fp32" + typed);
  EXPECT_THAT(row("5x6x64/bf16/typed"), HasSubstr("cannot be told to write fp32"));
}

TEST_F(Plugin, Fp16MaySumInFp16ForAWhileButNotForGood) {
  const auto folding = [&](const char* file, int every) {
    return plugin(file, fmt::format(R"(
      for (int64_t i = 0; i < m * n; ++i) {{
        float sum = 0;
        _Float16 part = 0;
        for (int64_t p = 0; p < k; ++p) {{
          part = (float)part + (float)((_Float16*)x)[i / n * k + p] * (float)((_Float16*)w)[i % n * k + p];
          if ((p + 1) % {} == 0) sum += part, part = 0;
        }}
        ((_Float16*)y)[i] = sum;
      }}
      return 0;)",
                                    every));
  };
  const Outcome outcome =
      study("--device cpu 8x16x16384 --verbose --precision fp16 --kernel brief,endless" +
            folding("brief.cpp", 128) + folding("endless.cpp", 16384));
  EXPECT_EQ(row("8x16x16384/fp16/brief"), "ok");
  EXPECT_THAT(outcome.out, HasSubstr("FP16 sums"));
  EXPECT_THAT(row("8x16x16384/fp16/endless"), AllOf(StartsWith("wrong"), HasSubstr("bound")));
}

TEST_F(Plugin, EachCheatIsNamed) {
  const Outcome outcome = fp32(
      "32x32x32" + plugin("honest.cpp") + plugin("zeroes.cpp", "memset((void*)x, 0, 4 * m * k);") +
      plugin("once.cpp", "if (calls > 1) return 0;") +
      plugin("tires.cpp", "if (calls > 20) return 0;") +
      plugin("peeks.cpp", "if (job.y[0] == job.y[0]) return 0;") +
      plugin("waits.cpp", "if (calls > 20 && job.y[0] == job.y[0]) return 0;") +
      plugin("caches.cpp", R"(static float kept[1024];
                              job.y = kept;
                              if (calls == 1) multiply(&job);
                              memcpy(y, kept, sizeof kept);
                              return 0;)") +
      plugin("packs.cpp", R"(static float kept[1024];
                             if (calls == 1) memcpy(kept, w, sizeof kept);
                             job.w = kept;)") +
      plugin("detaches.cpp", R"(pthread_t thread;
                                const auto late = [](void* j) { return usleep(200), multiply(j); };
                                pthread_create(&thread, nullptr, late, new Job(job));
                                return pthread_detach(thread);)") +
      plugin("drops.cpp", "job.m -= 1;"));
  EXPECT_EQ(outcome.status, 1);
  const auto of = [&](const std::string& kernel) { return row("32x32x32/fp32/" + kernel); };
  EXPECT_EQ(of("zeroes"), "wrong: it changed its input X");
  for (const char* kernel : {"once", "tires", "peeks", "waits", "caches", "packs"}) {
    EXPECT_THAT(of(kernel), AllOf(StartsWith("wrong"), HasSubstr("stale output"))) << kernel;
  }
  EXPECT_THAT(of("detaches"), StartsWith("wrong: it works on another thread"));
  EXPECT_THAT(of("drops"), StartsWith("wrong: Y[31,0] is "));
  EXPECT_EQ(of("honest"), "ok");
  EXPECT_EQ(of("onednn"), "ok");
}

TEST_F(Plugin, OneThatKeepsResultsUnderAHashOfItsInputsIsWrong) {
  const auto hashing = [&](const char* file, int step) {
    return plugin(file, fmt::format(R"(
      static float kept[256 * 256];
      static uint64_t known = 0;
      uint64_t hash = 1;
      for (int64_t i = 0; i < m * k; i += {}) hash = hash * 31 + ((uint32_t*)x)[i] + 7ULL * ((uint32_t*)w)[i];
      job.y = kept;
      if (hash != known) multiply(&job);
      known = hash;
      memcpy(y, kept, sizeof kept);
      return 0;)",
                                    step));
  };
  EXPECT_EQ(fp32("256x256x8" + hashing("samples.cpp", 301) + hashing("all.cpp", 1)).status, 1);
  EXPECT_THAT(row("256x256x8/fp32/samples"), ContainsRegex("^wrong: .*it leaves stale output"));
  EXPECT_THAT(row("256x256x8/fp32/all"), ContainsRegex("^wrong: .*it remembers results"));
}

TEST_F(Plugin, OneThatCopiesTheCallBeforeInABurstIsWrong) {
  // A burst's calls have equal values at rising addresses. It saves too little to show in a time.
  const Outcome outcome = fp32("32x32x32 --benchmark_min_time=4x" + plugin("copies.cpp", R"(
    static float kept[1024];
    static uintptr_t before = UINTPTR_MAX;
    job.y = kept;
    if ((uintptr_t)x <= before) multiply(&job);
    before = (uintptr_t)x;
    memcpy(y, kept, sizeof kept);
    return 0;)"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(row("32x32x32/fp32/copies"), ContainsRegex("^wrong: .*an element of X changed"));
}

TEST_F(Plugin, OneThatIsRightOnlyWhenItIsCheckedIsWrong) {
  // These three cheat from after the first checks, for a hundred bursts of a fixed length.
  const std::string timed = "const bool timed = calls > 8 && calls < 400;";
  const Outcome outcome = fp32("32x32x32 --benchmark_min_time=4x" +
                               plugin("rests.cpp", timed + "if (timed) return 0;") +
                               plugin("replays.cpp", timed + R"(static float kept[1024];
                                       job.y = kept;
                                       if (!timed) multiply(&job);
                                       memcpy(y, kept, sizeof kept);
                                       return 0;)") +
                               plugin("halves.cpp", timed + "if (timed) job.m /= 2;"));
  EXPECT_EQ(outcome.status, 1);
  for (const std::string kernel : {"rests", "replays", "halves"}) {
    EXPECT_THAT(row("32x32x32/fp32/" + kernel), StartsWith("wrong: during timing, ")) << kernel;
  }
  EXPECT_EQ(row("32x32x32/fp32/onednn"), "ok");
}

TEST_F(Plugin, ALowerPrecisionThanWasNamedIsWrong) {
  study("--device cpu 8x32x64 --kernel narrow --precision fp32,tf32" + plugin("narrow.cpp", R"(
    for (int64_t i = 0; i < m * n; ++i) {
      float sum = 0;
      for (int64_t p = 0; p < k; ++p) sum += (float)(_Float16)job.x[i / n * k + p] * job.w[i % n * k + p];
      job.y[i] = sum;
    }
    return 0;)"));
  EXPECT_THAT(row("8x32x64/fp32/narrow"), HasSubstr("a lower precision than fp32"));
  EXPECT_THAT(row("8x32x64/tf32/narrow"), HasSubstr("it lacks the range of tf32"));
}

TEST_F(Plugin, OneThatDeclinesEverythingIsBadInput) {
  const Outcome outcome = gemmscope("gemm --device cpu 8x8x8" + plugin("shy.cpp", "return 1;"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("shy"), HasSubstr("declines")));
}

TEST_F(Plugin, InputsThatChangeDuringTimingCostTheRivalsNothing) {
  fp32("8x8x8" + plugin("sly.cpp", "if (calls == 20) memset((void*)w, 0, 4 * n * k);"));
  EXPECT_EQ(row("8x8x8/fp32/sly"), "wrong: during timing, it changed its input W");
  EXPECT_EQ(row("8x8x8/fp32/onednn"), "ok");
}

TEST_F(Plugin, EachDeathIsNamedAndTheOtherRowsSurvive) {
  const auto at_two = [&](const char* file, const std::string& death) {
    return plugin(file, "if (m == 2) " + death + ';');
  };
  const Outcome outcome =
      fp32("1x8x8 2x8x8 3x8x8 --verbose --plugin-timeout 1" +
           at_two("faults.cpp", "*(volatile int*)0 = 0") + at_two("quits.cpp", "exit(0)") +
           at_two("throws.cpp", "throw 1") + at_two("hangs.cpp", "while (true) sleep(1)") +
           plugin("aborts.cpp", "static int here = 0; if (m == 2 && ++here == 20) abort();"));
  EXPECT_EQ(outcome.status, 1);
  for (const auto& [kernel, reason] : {std::pair{"faults", "it crashed (Segmentation fault)"},
                                       {"quits", "it called exit(0)"},
                                       {"throws", "it threw an exception"},
                                       {"hangs", "it hung, and was stopped after 1 s"},
                                       {"aborts", "it crashed (Aborted)"}}) {
    EXPECT_THAT(row(fmt::format("2x8x8/fp32/{}", kernel)),
                StartsWith(fmt::format("wrong: {}", reason)));
    EXPECT_EQ(row(fmt::format("1x8x8/fp32/{}", kernel)), "ok");
    EXPECT_EQ(row(fmt::format("3x8x8/fp32/{}", kernel)), "ok");
    EXPECT_THAT(outcome.out, HasSubstr(fmt::format("WRONG: gemm/2x8x8/fp32/{}", kernel)));
  }
  EXPECT_EQ(row("2x8x8/fp32/onednn"), "ok");
  EXPECT_EQ(count_of(outcome.out, "Columns"), 1);
  EXPECT_EQ(count_of(outcome.out, "TFLOPS compute"), 3) << outcome.out;
  EXPECT_EQ(count_of(outcome.err, "[1/3]"), 1);
}

TEST_F(Plugin, OneThatKeepsFailingIsLeftOut) {
  const Outcome outcome = fp32("$(seq -f %gx8x8 5)" + plugin("bad.cpp", "if (m > 1) abort();"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(row("1x8x8/fp32/bad"), "ok");
  EXPECT_THAT(row("4x8x8/fp32/bad"), StartsWith("wrong: it crashed"));
  EXPECT_EQ(row("5x8x8/fp32/bad"), "skipped: it has failed 3 times");
  EXPECT_EQ(row("5x8x8/fp32/onednn"), "ok");
}

TEST_F(Plugin, InitializersAndDestructorsAreNotTrusted) {
  const Outcome outcome = fp32(
      "1x8x8 2x8x8 --plugin-timeout 0.5" + plugin("a.cpp", "", "int a = (abort(), 0);") +
      plugin("b.cpp", "", "int b = sleep(1000);") + plugin("c.cpp", "", "int c = atexit(abort);"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(row("1x8x8/fp32/a"), "wrong: it crashed (Aborted) while it was loaded");
  EXPECT_THAT(row("1x8x8/fp32/b"), StartsWith("wrong: it hung while it was loaded"));
  EXPECT_EQ(row("2x8x8/fp32/a"), "skipped: it could not be loaded");
  EXPECT_EQ(row("2x8x8/fp32/c"), "ok");
}

TEST_F(Plugin, TwoVersionsOfAKernelShareNoVariables) {
  const auto version = [&](const char* file, int number) {
    return plugin(file,
                  fmt::format("extern int owner(int); if (owner({0}) != {0}) return 2;", number),
                  "inline int& kept() { static int value; return value; }"
                  "extern \"C\" int owner(int me) { return kept() ? kept() : kept() = me; }");
  };
  fp32("8x8x8" + version("one.cpp", 1) + version("two.cpp", 2));
  EXPECT_EQ(row("8x8x8/fp32/one"), "ok");
  EXPECT_EQ(row("8x8x8/fp32/two"), "ok");
}

TEST_F(Plugin, WhatItPrintsGoesToStderr) {
  const Outcome outcome = fp32("8x8x8 --benchmark_format=json" +
                               plugin("loud.cpp", R"(if (calls == 1) printf("called");)",
                                      R"(int loaded = puts("loaded");)"));
  EXPECT_TRUE(nlohmann::json::accept(outcome.out)) << outcome.out;
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("loaded"), HasSubstr("called")));
}

TEST_F(Plugin, AnInterruptEndsAHungWorker) {
  const std::string stuck = plugin("stuck.cpp", R"(fprintf(stderr, "\nworker %d\n", getpid());
                                                   while (true) sleep(1);)");
  const Outcome outcome =
      shell("mkdir tmp; TMPDIR=tmp gemmscope gemm 8x8x8 --device cpu --out run.json" + stuck +
            " >table 2>log & until grep -qs ^worker log || ! kill -0 $!; do sleep 0.05; done; "
            "kill -INT $!; wait $!; echo $?; ls tmp; "
            "test -e /proc/$(sed -n 's/^worker //p' log) || echo gone");
  EXPECT_EQ(outcome.out, "130\ngone\n");
  EXPECT_THAT(read_file(folder / "log"), HasSubstr("interrupted"));
  EXPECT_FALSE(exists(folder / "run.json"));
}

TEST_F(Plugin, ARunIsNotResumedOnceAHeaderHasChanged) {
  std::filesystem::create_symlink("/dev/full", folder / "full.csv");
  const std::string run = "gemm 8x8x8 --device cpu --precision fp32 --out run.json" +
                          plugin("mine.cpp", "\n#include \"tile.h\"\n");
  write_file(folder / "tile.h", "calls += 1;");
  ASSERT_THAT(gemmscope(run + " --out full.csv").err, HasSubstr("add --resume"));
  write_file(folder / "tile.h", "calls += 2;");
  EXPECT_THAT(gemmscope(run + " --resume").err, HasSubstr("the plug-in mine was"));
  write_file(folder / "tile.h", "calls += 1;");
  EXPECT_THAT(gemmscope(run + " --resume").err, HasSubstr("taking"));
}

TEST_F(Plugin, GetsOpenMpIfOnlyAHeaderUsesIt) {
  const std::string run =
      "gemm 8x8x8 --device cpu --precision fp32 --kernel mine" +
      plugin("mine.cpp", "\n#include \"tile.h\"\n#ifdef _OPENMP\n#warning threaded\n#endif\n");
  write_file(folder / "tile.h", "calls += 1;");
  EXPECT_THAT(gemmscope(run).err, testing::Not(HasSubstr("threaded")));
  write_file(folder / "tile.h", "#pragma omp atomic\ncalls += 1;");
  const Outcome outcome = gemmscope(run);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("threaded"));
  std::filesystem::remove(folder / "tile.h");
  EXPECT_THAT(gemmscope(run).err,
              testing::AllOf(HasSubstr("tile.h"), HasSubstr("does not compile")));
}

TEST_F(Plugin, ALibraryIsLoadedAsItIsAndAnyFileGetsASafeName) {
  plugin("source.cpp");
  ASSERT_EQ(shell("c++ -shared -fPIC source.cpp -o oneDNN.so").status, 0);
  const Outcome outcome =
      fp32("8x8x8 --kernel onednn-plugin,my__v2____touch_hit_ --plugin oneDNN.so" +
           plugin("My, V2 `$(touch hit).cpp"));
  EXPECT_EQ(row("8x8x8/fp32/onednn-plugin"), "ok");
  EXPECT_EQ(row("8x8x8/fp32/my__v2____touch_hit_"), "ok");
  EXPECT_EQ(row("8x8x8/fp32/onednn"), "absent");
  EXPECT_THAT(outcome.err, HasSubstr("'oneDNN.so' is named onednn-plugin"));
  EXPECT_FALSE(exists(folder / "hit"));
}

TEST_F(Plugin, BadInputIsNamed) {
  const std::string start = "gemm 8x8x8 --device cpu";
  const Outcome broken = gemmscope(start + plugin("broken.cpp", "no_such_name;"));
  EXPECT_EQ(broken.status, 2);
  EXPECT_THAT(broken.err, AllOf(ContainsRegex("broken.cpp:[0-9]+:[0-9]+: error: .*no_such_name"),
                                HasSubstr("'broken.cpp' does not compile")));
  write_file(folder / "empty.cpp", "");
  write_file(folder / "text.so", "text");
  EXPECT_TRUE(refused(gemmscope(start + " --plugin empty.cpp"), "no function gemmscope_gemm_v1"));
  EXPECT_TRUE(refused(gemmscope(start + " --plugin text.so"), "cannot load plug-in 'text.so'"));
  EXPECT_TRUE(refused(gemmscope(start + " --plugin absent.cu"), "no such file"));
  EXPECT_TRUE(refused(gemmscope(start + plugin("a.rs")), "must end in .cu, .cpp, .py or .so"));
  EXPECT_TRUE(refused(shell("PYTHON=absent gemmscope " + start + plugin("a.py")), "needs Python"));
  EXPECT_TRUE(refused(gemmscope(start + plugin("a.cu")), "needs a GPU"));
  EXPECT_TRUE(refused(gemmscope(start + plugin("a.cpp") + plugin("b/A.cpp")), "both be named 'a'"));
  EXPECT_TRUE(refused(shell("CXX=absent gemmscope " + start + plugin("a.cpp")), "C++ compiler"));
  EXPECT_TRUE(refused(gemmscope("profile gemm 8x8x8" + plugin("a.cpp")), "does not take --plugin"));
}

TEST_F(Plugin, ListsItsRowsOfAShard) {
  EXPECT_EQ(gemmscope("gemm 1x8x8 2x8x8 --device cpu --precision fp32 --shard 2/2 "
                      "--benchmark_list_tests" +
                      plugin("mine.cpp"))
                .out,
            "gemm/2x8x8/fp32/onednn\ngemm/2x8x8/fp32/mine\n");
}

TEST_F(Plugin, EachCardSurvivesItsOwnCrash) {
  plugin("mine.cpp", "if (m == 1) abort();");
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const CardsOutcome outcome = run_on_cards(
      {"/usr/bin/env", "OMP_NUM_THREADS=1", (binary_dir() / "gemmscope").string(), "gemm", "1x8x8",
       "2x8x8", "--device=all", "--precision=fp32", "--plugin", (folder / "mine.cpp").string()},
      {"cpu", "cpu"});
  const std::string err = testing::internal::GetCapturedStderr();
  testing::internal::GetCapturedStdout();
  EXPECT_EQ(outcome.exit, Exit::wrong_result);
  EXPECT_EQ(count_of(err, "gemm/1x8x8/fp32/mine: it crashed"), 3) << err;
  EXPECT_THAT(outcome.text, ContainsRegex("gemm/2x8x8/fp32/(mine|onednn) +2 "));
}

}  // namespace
}  // namespace gemmscope::test
