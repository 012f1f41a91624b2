#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "io/results/results.hpp"
#include "made_up.hpp"
#include "report/page/assets.hpp"
#include "support/earlier.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

constexpr const char* kMarkup = "</script><img src=x onerror=alert(1)><!-- | `@all` [a](b)";

/// Has data for every chart, a precision that no build knows, and markup in its text.
Json full_run(const std::string& overlap_label = "mma, 2 x 4") {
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
  trip.label = overlap_label;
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

TEST_F(ReportCommand, MarkdownStartsWithTheVerdictAndSetsUsersTextAsCode) {
  ASSERT_EQ(gemmscope("report run.json -o r.md").status, 0);
  const std::string text = read_file(folder / "r.md");
  EXPECT_THAT(text, testing::StartsWith("# gemmscope report\n\n## Verdict\n"));
  EXPECT_THAT(text, HasSubstr("At `batch 8`, use `bf16 mma`: 8.00x as fast as FP32"));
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
              ContainsRegex("`Layer 1` . `batch 1` . `NVIDIA H200` [^\n]* 1\\.(39|40)x"));
}

TEST_F(ReportCommand, RefusesBadInputInOneLineAndKeepsTheOldPage) {
  Json profiled = full_run();
  profiled["context"]["env_NSYS_PROFILING_SESSION_ID"] = "1";
  write_file(folder / "profiled.json", profiled.dump());
  write_file(folder / "r.md", kEarlierPage);
  for (const auto& [arguments, cause] : std::map<std::string, std::string>{
           {"run.json", "needs -o"},
           {"run.json -o", "-o needs a value"},
           {"-o r.md", "needs a result file"},
           {"run.json -o r.pdf", "ends in .html or .md"},
           {"run.json -o absent/r.md", "cannot write"},
           {"run.json absent.json -o r.md", "cannot read 'absent.json'"},
           {"r.md -o r.md", "one of the inputs"},
           {"profiled.json -o r.md", "timed under a profiler"}}) {
    EXPECT_TRUE(refused(gemmscope("report " + arguments), cause));
  }
  EXPECT_EQ(read_file(folder / "r.md"), kEarlierPage);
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
    if (assets::chart_library().empty()) GTEST_SKIP() << "this build has no Chart.js";
  }

  /// The value of the script `probe`, once the page has been drawn. Any error there fails the test.
  [[nodiscard]] Json look(const std::string& files, const std::string& probe) const {
    EXPECT_EQ(gemmscope("report -o r.html " + files).status, 0);
    write_file(folder / "r.html", read_file(folder / "r.html") + R"(<script>
      const all = (selector) => [...document.querySelectorAll(selector)];
      const chart = (id) => Chart.getChart(document.querySelector(`#${id} canvas`));
      const series = (id, label) => chart(id).data.datasets.find((set) => set.label === label).data;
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

TEST_F(ReportInABrowser, DrawsEveryChartWithItsUnitsAndKeepsTextAsText) {
  Json other = full_run();
  other["context"]["device"] = "Other";
  write_file(folder / "other.json", other.dump());
  const Json seen = look("run.json other.json", R"js(
    const seen = {
      sections: all("section").map((section) => section.id).join(" "),
      name: document.querySelector("#verdict td").textContent,
      images: all("img").length,
      overflows: document.documentElement.scrollWidth > innerWidth,
      speedups: series("speedups", "bf16").map((p) => [p.x, p.y]),
      front: series("pareto", "Pareto front").map((p) => [p.x, p.y]),
      untimed: series("pareto", "fp3 (no time)")[0].x,
      kernels: series("timeline", "Kernels").map((bar) => bar.x),
      axes: ["roofline", "latency", "energy", "clocks"].map((id) => chart(id).options.scales.x.title.text),
    };
    for (let i = 0; i < all("select").length; i++) {
      all("select")[i].selectedIndex = all("select")[i].length - 1;
      all("select")[i].onchange();
    }
    return {...seen, key: document.querySelector("#speedups .key").textContent};)js");
  EXPECT_EQ(seen["sections"],
            "verdict devices compared roofline throughput speedups pareto latency timeline energy "
            "clocks host-to-host rows machine");
  EXPECT_EQ(seen["name"], kMarkup);
  EXPECT_EQ(seen["images"], 0);
  EXPECT_EQ(seen["overflows"], false);
  EXPECT_EQ(seen["speedups"], Json::parse("[[1, 8], [8, 8]]"));
  EXPECT_EQ(seen["front"], Json::parse("[[1e-6, 10], [1e-3, 80]]"));
  EXPECT_EQ(seen["untimed"], 0.25);
  EXPECT_EQ(seen["kernels"], Json::parse("[[110, 260], [270, 420]]"));
  EXPECT_EQ(seen["axes"], Json({"Arithmetic intensity (FLOP/byte)", "Time (µs)",
                                "Energy of a call (mJ)", "Time under load (s)"}));
  EXPECT_THAT(seen["key"].get<std::string>(), testing::StartsWith("Other: "));
}

TEST_F(ReportInABrowser, TheTimelineTakesItsChunksFromBeforeTheConfiguration) {
  write_file(folder / "run.json", full_run("mma, 2 x 4: 128x256 + 4 x 2").dump());
  EXPECT_EQ(look("run.json", R"js(return series("timeline", "Kernels").map((bar) => bar.x);)js"),
            Json::parse("[[110, 260], [270, 420]]"));
}

TEST_F(ReportInABrowser, OpensTenThousandRowsQuicklyAndSortsThemByValue) {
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
  EXPECT_LT(seen["ms"], 3000);
  RecordProperty("ms", seen["ms"].dump());
  EXPECT_EQ(seen["first"], "gemm/5000x8192x27648/bf16/cublas");
  EXPECT_EQ(seen["sections"], "verdict roofline throughput pareto rows machine");
}

}  // namespace
}  // namespace gemmscope::test
