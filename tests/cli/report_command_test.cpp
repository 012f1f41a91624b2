#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "io/results/results.hpp"
#include "made_up.hpp"
#include "support/earlier.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

constexpr const char* kMarkup = "</script><img src=x onerror=alert(1)><!-- | `@all` [a](b)";

/// Has data for every chart, a precision that no build knows, and markup in its text.
Json full_run() {
  Run run = made_up_run();
  run.device.name = kMarkup;
  run.idle_watts = 70;
  for (const char* name : {"layer1", "layer2"}) {
    for (const int batch : {1, 8}) {
      for (Row row :
           {made_up_row("fp32", "simt", 800, batch), made_up_row("bf16", "mma", 100, batch),
            made_up_row("bf16", "simt", 400, batch)}) {
        row.case_name = name;
        set_metrics(row, {{"joules", row.time_us() * 4e-4}, {"watts", 400}, {"burst_us", 90}});
        row.trace = {{0.25, 95, 1980, 500}, {0.5, 100, 1750, 690}};
        run.rows.push_back(row);
      }
    }
  }
  Row& trip = run.rows.emplace_back(made_up_row("bf16", "overlap", 500, 8));
  trip.case_name = "pipeline";
  trip.label = "mma, 2 x 4";
  set_metrics(trip, {{"h2d_us", 200}, {"cast_us", 20}, {"kernel_us", 300}, {"d2h_us", 5}});
  Json file = Json::parse(to_json(run));
  file["untimed"].push_back({{"name", "layer2/8x8192x27648/fp3/emulated"},
                             {"status", "accuracy-only"},
                             {"reason", kMarkup},
                             {"m", 8},
                             {"rel_error", 0.25}});
  return file;
}

class ReportCommand : public ProgramTest {
 protected:
  ReportCommand() { write_file(folder / "run.json", full_run().dump()); }
};

TEST_F(ReportCommand, WarnsOfWhatMakesARunDoubtful) {
  gemmscope::Run run = made_up_run({made_up_row("bf16", "mma", 80)});
  write_file(folder / "run.json", to_json(run));
  EXPECT_THAT(gemmscope("report run.json -o r.md").err, testing::Not(HasSubstr("run.json")));
  run.context[kDryRunKey] = "true";
  run.context[kSharedKey] = "1";
  run.context[kIncompleteKey] = "true";
  write_file(folder / "run.json", to_json(run));
  const auto warned = testing::AllOf(HasSubstr("did not finish"), HasSubstr("another process"),
                                     HasSubstr("is of a dry run"));
  EXPECT_THAT(gemmscope("report run.json -o r.md").err, warned);
  EXPECT_THAT(read_file(folder / "r.md"), warned);
}

TEST_F(ReportCommand, MarkdownStartsWithTheAnswerAndSetsUsersTextAsCode) {
  ASSERT_EQ(gemmscope("report run.json -o r.md").status, 0);
  const std::string text = read_file(folder / "r.md");
  EXPECT_THAT(text,
              testing::StartsWith("# gemmscope report\n\n## CUDA cores against Tensor Cores\n"));
  EXPECT_THAT(text, HasSubstr("At `batch 8`, use `bf16 mma`: 100.0 us, 8.00x as fast as FP32"));
  EXPECT_THAT(text, HasSubstr(fmt::format("on `` {} ``,", kMarkup)));
  EXPECT_THAT(squeezed(text),
              testing::ContainsRegex("`accuracy-only` (\\| )+2.5e-01 (\\| )+`` </script>"));
  EXPECT_THAT(text,
              HasSubstr("| `` </script><img src=x onerror=alert(1)><!-- \\| `@all` [a](b) `` |"));
}

TEST_F(ReportCommand, APageShowsAMetricThatNoTableNames) {
  Row row = made_up_row("bf16", "mma", 80);
  row.set("call_us", 4.25);
  write_results(folder / "run.json", made_up_run({row}));
  const Metric& metric = MetricName("call_us").metric();
  for (const std::string page : {"r.md", "r.html"}) {
    ASSERT_EQ(gemmscope("report run.json -o " + page).status, 0);
    EXPECT_THAT(read_file(folder / page),
                testing::AllOf(HasSubstr("4.250 us"), HasSubstr(std::string(metric.help))));
  }
}

TEST_F(ReportCommand, ComparesThePublishedCardWithASlowerOne) {
  write_results(folder / "slower.json", on_a_slower_card(read_run(published_study()), 1.4));
  const Outcome outcome =
      gemmscope(fmt::format("report slower.json '{}' -o r.md", published_study().string()));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(read_file(folder / "r.md"),
              testing::ContainsRegex("`Layer 1` . `batch 1` . `NVIDIA H200` [^\n]* 1\\.(39|40)x"));
  EXPECT_THAT(read_file(folder / "r.md"),
              HasSubstr("x as fast as `Slower`, as a geometric mean of 24 sizes. It wins 24,"));
}

TEST_F(ReportCommand, RefusesBadInputInOneLineAndKeepsTheOldPage) {
  Json profiled = full_run();
  profiled["context"]["env_NSYS_PROFILING_SESSION_ID"] = "1";
  write_file(folder / "profiled.json", profiled.dump());
  write_file(folder / "r.md", kEarlierPage);
  for (const auto& [arguments, cause] : std::map<std::string, std::string>{
           {"run.json --kernel overlap", "no verdict to print"},
           {"run.json -o", "-o needs a value"},
           {"-o r.md", "needs a result file"},
           {"run.json -o r.pdf", "ends in .html or .md"},
           {"run.json -o absent/r.md", "cannot write"},
           {"run.json absent.json -o r.md", "cannot read 'absent.json'"},
           {"r.md -o r.md", "one of the inputs"},
           {"run.json -o r.md --max-latency soon", "takes a time such as"},
           {"run.json -o r.md --max-latency 0", "takes a time such as"},
           {"run.json -o r.md --minimize noise", "choose from time, energy, cost"},
           {"run.json -o r.md --minimize cost", "'run.json' has no price"},
           {"run.json -o r.md --price-per-hour 2,50", "a price for each file (1)"},
           {"run.json -o r.md --price-per-hour -1", "--price-per-hour"},
           {"run.json -o r.md --budget-top1 1", "has no top-1 accuracy"},
           {"run.json -o r.md --precision fp8",
            "no row has the precision 'fp8': choose from bf16,"},
           {"run.json -o r.md --kernel overlap --minimize energy", "has no energy"},
           {"run.json -o r.md --batch 3", "no row passes the filters"},
           {"run.json -o r.md --benchmark_filter='('", "not a regular expression"},
           {"run.json -o r.md --figures run.json", "cannot make the folder"},
           {"profiled.json -o r.md", "timed under a profiler"}}) {
    EXPECT_TRUE(refused(gemmscope("report " + arguments), cause));
  }
  EXPECT_EQ(read_file(folder / "r.md"), kEarlierPage);
}

/// A model of one layer on a card that takes `us` for a token, and twice that for 16.
gemmscope::Run model_run(const std::string& device, double us) {
  gemmscope::Run run = made_up_run();
  run.device.name = device;
  for (const int tokens : {1, 16}) {
    for (const auto& [precision, share] : {std::pair{"bf16", 1.0}, {"int8", 0.5}}) {
      Row& row = run.rows.emplace_back(
          made_up_row(precision, "mma", us * share * (tokens > 1 ? 2 : 1), tokens));
      row.case_name = "gemm";
      row.set("rel_error", share < 1 ? 0.02 : 0.001);
    }
    run.workloads.push_back({fmt::format("tiny at {} token{}", tokens, tokens > 1 ? "s" : ""),
                             {{.gemm = run.rows.back().gemm(), .calls = 10}}});
  }
  return run;
}

TEST_F(ReportCommand, NamesTheBestCardAndPrecisionUnderNewTerms) {
  write_results(folder / "old.json", model_run("Old", 360));
  write_results(folder / "new.json", model_run("New", 180));
  const auto answer = [&](const std::string& options) {
    return squeezed(gemmscope("report old.json new.json -o r.md " + options).out);
  };
  EXPECT_THAT(
      answer(""),
      HasSubstr("the fastest is bf16 on New at 16 tokens a pass: 225.0 us a token, 4444 tokens a "
                "second. The best on Old, bf16 at 16 tokens a pass, takes 2.00x as long."));
  EXPECT_THAT(
      answer("--price-per-hour 1,3"),
      testing::AllOf(HasSubstr("the cheapest is bf16 on Old at 16 tokens a pass: 450.0 us a token, "
                               "2222 tokens a second, 0.125 in rent for a million."),
                     HasSubstr("costs 1.50x as much"), HasSubstr("Attention, communication"),
                     HasSubstr("are bounds")));
  EXPECT_THAT(read_file(folder / "r.md"),
              HasSubstr("| `Old` | `int8` | 16 | over the budget | 3.600 ms | 225.0 us | 4444 | "
                        "1.00 | 0.0625 | 2.1 GiB | yes |"));
  EXPECT_THAT(answer("--price-per-hour 1 --price-per-hour 3 --budget 0.05"),
              HasSubstr("cheapest is int8 on Old"));
  EXPECT_THAT(answer("--price-per-hour 1,3 --minimize time"), HasSubstr("fastest is bf16 on New"));
  EXPECT_THAT(answer("--price-per-hour 1,3 --max-latency 5ms"),
              HasSubstr("cheapest is bf16 on New at 16"));
  EXPECT_THAT(answer("--max-latency 2"), HasSubstr("fastest is bf16 on New at 1 token"));
  EXPECT_THAT(answer("--max-latency 900us"), HasSubstr("900.0 us a pass, no choice qualifies"));
  EXPECT_THAT(answer("--tokens 1 --budget 1 --precision bf16"),
              HasSubstr("fastest is bf16 on New at 1 token"));
}

TEST_F(ReportCommand, PrintsTheVerdictUnderANewBudgetWithoutAPage) {
  EXPECT_THAT(squeezed(gemmscope("report run.json").out),
              testing::AllOf(HasSubstr("Tensor Cores beat CUDA cores"), HasSubstr("use bf16 mma")));
  EXPECT_THAT(squeezed(gemmscope("report run.json --budget 1e-5").out), HasSubstr("use fp32 simt"));
}

TEST_F(ReportCommand, FiltersJudgeOnlyTheRowsThatPass) {
  for (const char* filter : {"--kernel simt", "--benchmark_filter=-/mma"}) {
    ASSERT_EQ(gemmscope(fmt::format("report run.json -o r.md {}", filter)).status, 0);
    EXPECT_THAT(read_file(folder / "r.md"), HasSubstr("use `bf16 simt`: 400.0 us, 2.00x"));
  }
}

TEST_F(ReportCommand, WritesFiguresAndReplacesOnlyItsOwn) {
  ASSERT_EQ(gemmscope("report run.json --figures a/b").status, 0);
  const auto figures = folder / "a/b";
  EXPECT_THAT(read_file(figures / "study-layer-1-time.svg"), HasSubstr(">bf16 on Tensor Cores<"));
  EXPECT_THAT(read_file(figures / "study-layer-1-time.csv"),
              HasSubstr(",bf16 on Tensor Cores,8,100,layer1/8x8192x27648/bf16/mma\n"));
  EXPECT_THAT(read_file(figures / "views/roofline-layer-2-batch-8.svg"),
              HasSubstr("DRAM 1000 GB/s"));
  EXPECT_THAT(read_file(figures / "verdict-table.tex"),
              HasSubstr("& bf16 mma & 100.0 $\\mu$s & 8.00$\\times$"));
  EXPECT_THAT(read_file(figures / "report.tex"), HasSubstr("\\includegraphics{roofline}"));
  ASSERT_EQ(gemmscope("report run.json --figures a/b").status, 0);

  write_file(figures / "report.tex", "my thesis");
  std::filesystem::remove(figures / "energy.svg");
  EXPECT_TRUE(refused(gemmscope("report run.json --figures a/b"), "something other than a figure"));
  EXPECT_EQ(read_file(figures / "report.tex"), "my thesis");
  EXPECT_FALSE(exists(figures / "energy.svg"));
}

TEST_F(ReportCommand, ReadsARunOfOver128MiBFromAPipe) {
  // Blanks between the entries make it long, and quick to read.
  const std::string text = to_json(made_up_run({made_up_row("fp32", "cublas", 100)}));
  const std::size_t list = text.find('[', text.find("\"benchmarks\"")) + 1;
  write_file(folder / "start", text.substr(0, list));
  write_file(folder / "end", text.substr(list));
  write_file(folder / "entry", R"({"name": "a_RMS"},)" + std::string(std::size_t{1} << 20U, ' '));
  const Outcome outcome =
      shell("cat start $(yes entry | head -129) end | gemmscope report /dev/stdin -o r.md");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

class ReportInABrowser : public ReportCommand {
 protected:
  void SetUp() override {
    if (shell("command -v chromium").status != 0) GTEST_SKIP() << "chromium is absent";
  }

  /// The value of the script `probe`, once the page has been drawn. Any error there fails the test.
  [[nodiscard]] Json look(const std::string& files, const std::string& probe) const {
    EXPECT_EQ(gemmscope("report -o r.html " + files).status, 0);
    write_file(folder / "r.html", read_file(folder / "r.html") + R"(<script>
      const all = (selector) => [...document.querySelectorAll(selector)];
      const shown = (id) => document.querySelector(`#${id} .plots:not([hidden])`);
      const choose = (id, name, value) => {
        const menu = document.querySelector(`#${id} select[name=${name}]`);
        menu.value = value;
        menu.dispatchEvent(new Event("change", {bubbles: true}));
      };
      const probe = () => {)" + probe +
                                      R"(};
      document.body.textContent = JSON.stringify(probe()).replaceAll("<", "\\u003c").replaceAll(">", "\\u003e");
      </script>)");
    // The sandbox cannot start as root.
    const Outcome outcome = shell(
        "timeout 60 chromium --headless --no-sandbox --host-resolver-rules='MAP * ~NOTFOUND' "
        "--user-data-dir=profile --window-size=500,800 --enable-logging=stderr --dump-dom "
        "\"file://$PWD/r.html\" | sed -n 's|.*<body>\\(.*\\)</body>.*|\\1|p'");
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr(":CONSOLE")));
    return Json::parse(outcome.out);
  }
};

TEST_F(ReportInABrowser, HasMenusThatWorkAndKeepsTextAsText) {
  Json other = full_run();
  other["context"]["device"] = "Other";
  write_file(folder / "other.json", other.dump());
  const Json seen = look("run.json other.json", R"js(
    const seen = {
      sections: all("section").map((section) => section.id).join(" "),
      name: document.querySelector("#verdict td").textContent,
      images: all("img").length,
      overflows: document.documentElement.scrollWidth > innerWidth,
    };
    choose("roofline", "Size", "batch 8");
    choose("roofline", "Case", "Layer 2");
    choose("speedups", "Run", "Other");
    const roofline = shown("roofline");
    const click = (node) => node.dispatchEvent(new MouseEvent("click", {bubbles: true}));
    click(roofline.querySelector("title + circle"));
    seen.reading = roofline.querySelector("output").textContent;
    click(roofline.querySelector(".legend text"));
    seen.hidden = roofline.querySelector("title + circle").closest("[display=none]") !== null;
    seen.saved = [];
    save = (name, type, text) => seen.saved.push(name, text.slice(0, 12));
    roofline.querySelectorAll("button").forEach(click);
    return seen;)js");
  EXPECT_EQ(
      seen["sections"],
      "choices study verdict compared speedups roofline pareto throughput energy latency timeline "
      "clocks host-to-host rows machine");
  EXPECT_EQ(seen["name"], kMarkup);
  EXPECT_EQ(seen["images"], 0);
  EXPECT_EQ(seen["overflows"], false);
  EXPECT_EQ(
      seen["reading"],
      "layer2/8x8192x27648/fp32/simt. Arithmetic intensity (FLOP/byte): 80; Speed (TFLOPS): 10");
  EXPECT_EQ(seen["hidden"], true);
  EXPECT_EQ(seen["saved"], Json({"roofline-other-layer-2-batch-8.svg", "<svg xmlns=\"",
                                 "roofline-other-layer-2-batch-8.csv", "plot,series,"}));
}

TEST_F(ReportInABrowser, NoTextOfThePublishedStudyOverlapsAnotherOrLeavesItsChart) {
  const Json seen = look(fmt::format("'{}'", published_study().string()), R"js(
    const faults = [];
    for (const view of all(".plots")) view.hidden = false;
    // The second is what many Linux systems fall back on.
    for (const font of ["", "DejaVu Sans"]) for (const svg of all("svg")) {
      svg.style.fontFamily = font;
      const edge = svg.getBoundingClientRect();
      const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
      // A box has a little room above and below its letters.
      const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
      texts.forEach(([words, box], i) => {
        if (box.left < edge.left || box.right > edge.right || box.bottom > edge.bottom) faults.push(words);
        for (const [other, its] of texts.slice(i + 1)) if (meet(box, its)) faults.push(`${words} | ${other}`);
      });
    }
    return {faults, plots: all("svg").length};)js");
  EXPECT_EQ(seen["faults"], Json::array());
  EXPECT_GT(seen["plots"], 100);
}

TEST_F(ReportInABrowser, OpensTenThousandRowsAndSortsThemByValue) {
  gemmscope::Run run = made_up_run();
  for (int i = 0; i < 10'000; ++i) {
    Row& row = run.rows.emplace_back(
        made_up_row(i % 2 == 0 ? "fp32" : "bf16", "cublas", 10'900 - i, 1 + (i / 2)));
    row.case_name = "gemm";
    row.samples = {row.samples[1]};
  }
  write_results(folder / "many.json", run);
  const Json seen = look("many.json", R"js(
    const height = document.body.offsetHeight;  // Makes the browser lay the page out.
    const ms = performance.now();
    all("#rows th button").find((button) => button.textContent === "time").click();
    return {ms, height, first: document.querySelector("#rows td").textContent,
            sections: all("section").map((section) => section.id).join(" ")};)js");
  RecordProperty("ms", seen["ms"].dump());
  EXPECT_EQ(seen["first"], "gemm/5000x8192x27648/bf16/cublas");
  EXPECT_EQ(seen["sections"], "study verdict roofline pareto throughput rows machine");
}

}  // namespace
}  // namespace gemmscope::test
