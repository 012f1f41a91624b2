#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "analysis/rows.hpp"
#include "core/results/throttle.hpp"
#include "input_error.hpp"
#include "io/json_file.hpp"
#include "io/results/results.hpp"
#include "made_up.hpp"
#include "paths.hpp"

namespace gemmscope::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;

std::vector<double> times_of(const Row& row) {
  std::vector<double> times;
  std::ranges::transform(row.samples, std::back_inserter(times), &Sample::device_us);
  return times;
}

class ReadResults : public testing::Test {
 protected:
  [[nodiscard]] gemmscope::Run read(const std::string& text) const {
    write_file(path, text);
    return read_any_run(path);
  }
  [[nodiscard]] std::vector<Row> rows_of(const std::string& entries) const {
    return read(R"({"benchmarks": [)" + entries + "]}").rows;
  }

  TempDir folder;
  std::filesystem::path path = folder / "run.json";
};

TEST_F(ReadResults, GivesBackWhatWasWritten) {
  Row crowded = made_up_row("bf16", "mma", 100);
  crowded.throttle_reasons = {"power cap", std::string(kCrowded)};
  const gemmscope::Run run = read(to_json(
      made_up_run({crowded, made_up_row("fp32", "cublas", 900),
                   untimed(made_up_row("fp16", "mma", 1), Status::wrong, "a tail is lost"),
                   untimed(made_up_row("tf32", "mma", 1), Status::skipped, "no such unit")})));
  EXPECT_EQ(run.context.at("device"), "Made-up GPU");
  EXPECT_EQ(run.context.at("device_cores"), "24");
  ASSERT_EQ(run.rows.size(), 4U);
  EXPECT_EQ(run.rows[0].name(), crowded.name());
  EXPECT_EQ(run.rows[0].time_us(), 100);
  EXPECT_THAT(times_of(run.rows[0]), ElementsAre(DoubleEq(102), 100, DoubleEq(98)));
  EXPECT_EQ(run.rows[0].get("kernel_error"), 1e-6);
  EXPECT_EQ(run.rows[0].label, "128x128");
  EXPECT_TRUE(is_crowded(run.rows[0]));
  EXPECT_FALSE(is_crowded(run.rows[1]));
  EXPECT_FALSE(run.rows[0].vendor);
  EXPECT_TRUE(run.rows[1].vendor);
  EXPECT_EQ(run.rows[2].status, Status::wrong);
  EXPECT_EQ(run.rows[2].reason, "a tail is lost");
  EXPECT_EQ(run.rows[3].name(), "layer1/1x8192x27648/tf32/mma");
  EXPECT_EQ(run.rows[3].status, Status::skipped);
  EXPECT_EQ(run.rows[3].reason, "no such unit");
}

TEST_F(ReadResults, ConvertsEveryUnitAndTakesTheMedianOfScatteredSamples) {
  const auto rows = rows_of(R"({"name": "a", "real_time": 2000, "time_unit": "ns"},
                               {"name": "b", "real_time": 3, "time_unit": "s"},
                               {"name": "a", "real_time": 9, "time_unit": "ms"},
                               {"name": "a", "real_time": 5, "time_unit": "us"})");
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_THAT(times_of(rows[0]), ElementsAre(2, 9000, 5));
  EXPECT_EQ(rows[0].time_us(), 5);
  EXPECT_EQ(rows[1].time_us(), 3e6);
}

TEST_F(ReadResults, KnowsOldAggregatesByNameButNotASampleThatLooksLikeOne) {
  const auto rows = rows_of(R"(
    {"name": "a/8_mean", "real_time": 7, "time_unit": "us"},
    {"name": "a/8_median", "real_time": 6, "time_unit": "us"},
    {"name": "a/8_stddev", "real_time": 1, "time_unit": "us"},
    {"name": "a_BigO", "real_coefficient": 3}, {"name": "a_RMS", "rms": 0.1},
    {"name": "b_mean", "real_time": 4, "time_unit": "us"},
    {"name": "row_mean", "run_type": "iteration", "real_time": 2, "time_unit": "us"})");
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[0].name(), "a/8");
  EXPECT_EQ(rows[0].time_us(), 6);
  EXPECT_EQ(rows[0].stated_deviation.value().stddev_us, 1);
  EXPECT_EQ(rows[1].time_us(), 4);
  EXPECT_EQ(rows[2].name(), "row_mean");
}

TEST_F(ReadResults, TheStatedMedianOutweighsPrunedSamples) {
  const auto rows = rows_of(R"({"name": "a", "real_time": 1, "time_unit": "us"},
    {"name": "a_median", "real_time": 6, "time_unit": "us", "repetitions": 9},
    {"name": "a_stddev", "real_time": 2, "time_unit": "us"})");
  EXPECT_THAT(times_of(rows.at(0)), ElementsAre(6));
  EXPECT_THAT(rows[0].stated_deviation.value(), testing::FieldsAre(2, 9));
}

TEST_F(ReadResults, AnotherProgramsCountersAreNotOurMetrics) {
  const auto rows = rows_of(
      R"({"name": "a/b/c/d/e", "real_time": 1, "time_unit": "us", "flops": 8, "rel_error": 1})");
  EXPECT_EQ(rows.at(0).name(), "a/b/c/d/e");
  EXPECT_EQ(rows[0].flops, 0);
  EXPECT_THAT(rows[0].metrics, testing::IsEmpty());
}

TEST_F(ReadResults, KeepsApartTwoBenchmarksOfOneName) {
  const auto rows = rows_of(R"({"name": "a", "family_index": 0, "real_time": 1, "time_unit": "us"},
                               {"name": "a", "family_index": 1, "real_time": 9, "time_unit": "us"})");
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[1].name(), "a #2");
  EXPECT_EQ(rows[1].time_us(), 9);
}

TEST_F(ReadResults, ANumberedNamesakeTakesNoOtherRowsName) {
  const auto rows = rows_of(R"({"name": "a #2", "real_time": 1, "time_unit": "us"},
                               {"name": "a", "family_index": 1, "real_time": 2, "time_unit": "us"},
                               {"name": "a", "family_index": 2, "real_time": 9, "time_unit": "us"})");
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[0].name(), "a #2");
  EXPECT_EQ(rows[2].name(), "a #2 #2");
}

TEST_F(ReadResults, TakesNonFiniteCountersAndLeavesTextAlone) {
  const auto rows = rows_of(R"({"name": "NaN \" [inf\\", "x": NaN, "y": -Infinity, "z": -nan,
                                "real_time": 1, "time_unit": "us"})");
  EXPECT_EQ(rows.at(0).name(), R"(NaN " [inf\)");
  EXPECT_EQ(rows.at(0).time_us(), 1);
}

TEST_F(ReadResults, NeverTakesAnAbsentTimeForAFastOne) {
  const auto rows = rows_of(R"(
    {"name": "error", "real_time": 5, "time_unit": "us"},
    {"name": "error", "error_occurred": true, "real_time": 0, "time_unit": "us"},
    {"name": "skip", "skipped": true, "skip_message": "no card", "real_time": 0},
    {"name": "zero", "real_time": 0, "time_unit": "us"},
    {"name": "nan", "real_time": NaN, "time_unit": "us"},
    {"name": "huge", "real_time": 1e308, "time_unit": "s"})");
  ASSERT_EQ(rows.size(), 5U);
  EXPECT_EQ(rows[0].status, Status::wrong);
  EXPECT_EQ(rows[1].reason, "no card");
  for (std::size_t i = 1; i < rows.size(); ++i) EXPECT_EQ(rows[i].status, Status::skipped) << i;
}

TEST_F(ReadResults, TakesAByteOrderMarkAndWindowsLines) {
  const gemmscope::Run run = read(
      "\xEF\xBB\xBF{\r\n\"benchmarks\": [{\"name\": \"a\", \"real_time\": 4, \"time_unit\": "
      "\"us\"}]\r\n}\r\n");
  EXPECT_EQ(run.rows.at(0).time_us(), 4);
}

TEST_F(ReadResults, NamesTheFaultOfADamagedOrForeignFile) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "is empty"},
      {R"({"benchmarks": [{"name": "a)", "cut short"},
      {"{\n\"a\": NaN,\n<<<<<<< HEAD\n}", "line 3 is not JSON"},
      {"\xFF\xFE{", "line 1 is not JSON in UTF-8"},
      {"[1e999]", "too large"},
      {std::string(100'000, '['), "nested more than 32"},
      {"[1, 2]", "not Google Benchmark's"},
      {R"({"name": "a package"})", "not Google Benchmark's"},
      {R"({"benchmarks": {}})", "\"benchmarks\" is not a list"},
      {R"({"benchmarks": []})", "no rows"},
      {R"({"benchmarks": [], "context": {"gemmscope_format": "2"}})", "newer gemmscope"},
      {R"({"benchmarks": [3]})", "entry 1 of \"benchmarks\": it is not an object"},
      {R"({"benchmarks": [{"real_time": 1}]})", "no \"name\""},
      {R"({"benchmarks": [{"name": "a", "stats": {}}]})", "no \"real_time\""},
      {R"({"benchmarks": [{"name": "a", "real_time": "1,5"}]})", "is not a number"},
      {R"({"benchmarks": [{"name": "a", "real_time": -1}]})", "is negative"},
      {R"({"benchmarks": [{"name": "a", "real_time": 1, "time_unit": "h"}]})", "time_unit"}};
  for (const auto& one : cases) {
    EXPECT_THAT([&] { return read(one.first); }, is_refused_with("run.json", one.second));
  }
  EXPECT_THAT([&] { return read_any_run(folder / "no.json"); }, is_refused_with("No such file"));
  EXPECT_THAT([&] { return read_any_run(folder.path()); }, is_refused_with("Is a directory"));
}

TEST_F(ReadResults, HoldsOneEntryOfAListAtATime) {
  // An odd length puts each of its bytes at the end of some piece that is read.
  const std::string entry = R"({"a":-Infinity,"b":"\"NaN\\"},)"
                            "\n";
  ASSERT_EQ(entry.size() % 2, 1U);
  std::string text = R"({"list": [)";
  for (int i = 0; i < 70'000; ++i) text += entry;
  std::size_t count = 0;
  const auto visit = [&](const nlohmann::json& one) {
    if (one.at("a").is_null() && one.at("b") == R"("NaN\)") ++count;
  };
  const auto stream = [&](const std::string& end) {
    write_file(path, text + end);
    return read_json_file(path, {.bytes = 200'000, .values = 4}, {.entries = {{"list", visit}}});
  };
  EXPECT_EQ(stream(R"({"a": 1}], "rest": 2})").dump(), R"({"list":[],"rest":2})");
  EXPECT_EQ(count, 70'000U);
  EXPECT_THAT([&] { stream("?"); }, is_refused_with("line 70001 is not JSON"));
  text = R"({"list": [)";
  EXPECT_THAT([&] { stream(std::string(300'000, ' ')); }, is_refused_with("larger"));
}

TEST_F(ReadResults, FindsTheContextAfterTheRows) {
  const gemmscope::Run run = made_up_run({made_up_row("bf16", "mma", 100)});
  const std::string sorted = nlohmann::json::parse(to_json(run)).dump();
  ASSERT_LT(sorted.find("\"benchmarks\""), sorted.find("\"context\""));
  EXPECT_EQ(read(sorted).rows.at(0).name(), run.rows[0].name());
  EXPECT_EQ(context_in(path).at("device"), "Made-up GPU");
}

TEST_F(ReadResults, StopsExactlyAtEachLimit) {
  write_file(path, R"([["[[[,,,"],2])");
  EXPECT_EQ(read_json_file(path, {.bytes = 14, .values = 3, .depth = 2}).size(), 2U);
  EXPECT_THAT([&] { return read_json_file(path, {.bytes = 13}); }, is_refused_with("larger"));
  EXPECT_THAT([&] { return read_json_file(path, {.values = 2}); }, is_refused_with("2 values"));
  EXPECT_THAT([&] { return read_json_file(path, {.depth = 1}); }, is_refused_with("nested"));
}

}  // namespace
}  // namespace gemmscope::test
