// Faults planted in copies of a real H200's study, and of real H100s' checks.

#include "analysis/health/health.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "io/results/results.hpp"
#include "paths.hpp"
#include "report/health.hpp"

namespace gemmscope::test {
namespace {

using testing::MatchesRegex;

/// The published study, with the uploads of a quiet host. A busy one's would widen the tolerance.
Run study_on_a_quiet_host() {
  constexpr double kBytesPerMicrosecond = 55e3;
  Run study = read_run(published_study());
  for (Row& row : study.rows) {
    if (!row.get("h2d_us")) continue;
    const auto pixels = static_cast<double>(row.m * row.k);
    row.set("h2d_us", pixels * (row.kernel == "pinned" ? 4 : 1) / kBytesPerMicrosecond);
  }
  return study;
}

class PlantedStudy : public testing::Test {
 protected:
  PlantedStudy() {
    static const gemmscope::Run kStudy = study_on_a_quiet_host();
    for (const char* uuid : {"a", "b", "c"}) files.emplace_back(kStudy).device.uuid = uuid;
  }

  /// Of the first card.
  void slow_rows(double speed, Bound bound, const std::function<bool(Unit)>& on) {
    for (Row& row : files[0].rows) {
      if (!is_timed(row) || is_pipeline(row) || !on(row.unit)) continue;
      if (roofline_of(row, files[0].peaks).value_or(Roofline{}).bound != bound) continue;
      for (Sample& sample : row.samples) sample.device_us /= speed;
    }
  }

  /// Those in a graph, a third of them, keep `graph_speed` if it is given.
  static void slow_uploads(gemmscope::Run& file, double speed,
                           std::optional<double> graph_speed = {}) {
    for (Row& row : file.rows) {
      const double kept = row.kernel == "graph" ? graph_speed.value_or(speed) : speed;
      if (const auto us = row.get("h2d_us")) row.set("h2d_us", *us / kept);
    }
  }

  /// "NAME sick: CAUSES" for each card that is not healthy.
  [[nodiscard]] std::string findings(std::optional<double> tolerance = {}) const {
    std::string text;
    for (const CardHealth& card : judge_cards(files, tolerance)) {
      if (card.health == Health::healthy) continue;
      text +=
          fmt::format("{} {}: {}.", card.file->device.uuid, name_of(card.health), causes_of(card));
    }
    return text;
  }

  std::vector<gemmscope::Run> files;
};

TEST_F(PlantedStudy, HealthyCardsAreHeldToTheirModelAndEachOtherInEveryResource) {
  EXPECT_EQ(findings(), "");
  const CardHealth card = judge_cards(files).front();
  for (const Resource resource :
       {Resource::tensor_cores, Resource::cuda_cores, Resource::dram, Resource::pcie}) {
    for (const Standard standard : {Standard::model, Standard::siblings}) {
      EXPECT_TRUE(std::ranges::any_of(card.grades,
                                      [&](const Grade& grade) {
                                        return grade.resource == resource &&
                                               grade.standard == standard;
                                      }))
          << name_of(resource) << ' ' << name_of(standard);
    }
  }
}

TEST_F(PlantedStudy, ATenthOfTheTensorCores) {
  slow_rows(0.9, Bound::compute, is_tensor);
  EXPECT_THAT(findings(), MatchesRegex("a sick: Tensor Cores at 90% of its siblings [^;.]*."));
  EXPECT_EQ(findings(0.12), "");
}

TEST_F(PlantedStudy, ATenthOfTheCudaCores) {
  slow_rows(0.9, Bound::compute, std::not_fn(is_tensor));
  EXPECT_THAT(findings(), MatchesRegex("a sick: CUDA cores at 90% of its siblings [^;.]*."));
}

TEST_F(PlantedStudy, ATenthOfTheDram) {
  slow_rows(0.9, Bound::memory, [](Unit) { return true; });
  EXPECT_THAT(findings(), MatchesRegex("a sick: DRAM at 90% of its siblings [^.]*."));
}

TEST_F(PlantedStudy, RowsThatFellFarFromTheirPeakStillCountForTheirResource) {
  slow_rows(0.25, Bound::memory, [](Unit) { return true; });
  EXPECT_THAT(findings(), MatchesRegex("a sick: DRAM at 25% of its siblings [^.]*."));
}

TEST_F(PlantedStudy, ATenthOfThePcieRateAndWithoutSiblingsAHalf) {
  slow_uploads(files[0], 0.9);
  EXPECT_THAT(findings(), MatchesRegex("a sick: PCIe at 90% of its siblings [^;]*"));
  slow_uploads(files[0], 0.5 / 0.9);
  files.resize(1);
  EXPECT_THAT(findings(), MatchesRegex("a sick: PCIe at ..% of its model [^;]*"));
}

// As on a healthy H100, whose uploads ran at 39.6 to 42.7 GB/s where its siblings' reached 53.
TEST_F(PlantedStudy, UploadsThatABusyHostScattersAreNoFaultOfTheCard) {
  slow_uploads(files[0], 0.74, 0.78);
  EXPECT_EQ(findings(), "");
  EXPECT_EQ(findings(0.1), "") << "a wider tolerance keeps the allowance for the host";
  slow_uploads(files[0], 0.7);
  EXPECT_THAT(findings(), MatchesRegex("a sick: PCIe [^;]*"));
}

TEST_F(PlantedStudy, TheStudysOwnUploadsAreNoFaultBesideThoseOfQuietHosts) {
  files[0].rows = read_run(published_study()).rows;
  EXPECT_EQ(findings(), "");
}

TEST_F(PlantedStudy, UploadsThatAreSlowOnEveryCardPointToTheHost) {
  for (gemmscope::Run& file : files) slow_uploads(file, 0.25);
  EXPECT_THAT(findings(),
              MatchesRegex("(. inconclusive: PCIe [^;]* the host may be the limit.){3}"));
  slow_uploads(files[0], 0.8);
  EXPECT_THAT(findings(), testing::StartsWith("a sick: PCIe at 80% of its siblings"));
  slow_uploads(files[0], 5);
  EXPECT_THAT(findings(), MatchesRegex("b sick: PCIe .*c sick: PCIe .*"));
}

TEST_F(PlantedStudy, AWrongRowIsTheCardsFaultOnlyIfASiblingGetsItRight) {
  const auto spoil = [](gemmscope::Run& file) { file.rows.front().reject(Status::wrong, "off"); };
  spoil(files[0]);
  EXPECT_THAT(findings(), MatchesRegex("a sick: layer1/.* is wrong, and right on a sibling."));
  std::ranges::for_each(files, spoil);
  EXPECT_EQ(findings(), "");
  files.resize(1);
  EXPECT_THAT(findings(), MatchesRegex("a inconclusive: .*"));
}

TEST_F(PlantedStudy, ACardsNewestFileCountsAndNotItsBest) {
  files[1].device.uuid = "a";
  files[0].ceilings.value().dram_gbps /= 2;
  files[0].context["date"] = "2100";
  EXPECT_THAT(findings(), MatchesRegex("a sick: DRAM at 50%[^;]*"));
  files[0].context["date"] = "2000";
  EXPECT_EQ(findings(), "");
}

TEST_F(PlantedStudy, RowsOfAnotherBuildOrOtherWorkSayNothingOfTheCard) {
  slow_rows(0.8, Bound::compute, is_tensor);
  for (const char* setting : {"commit", "kernel_code", "routing", "data_source"}) {
    const Context same = files[0].context;
    files[0].context[setting] = "another";
    EXPECT_EQ(findings(), "") << setting;
    files[0].context = same;
  }
}

TEST_F(PlantedStudy, AFailedProcessIsTheCardsFaultUnlessALibraryIsMissing) {
  files[0].context[kFailureKey] = "its process failed: cudaMalloc: uncorrectable ECC error";
  EXPECT_THAT(findings(), MatchesRegex("a sick: its process failed.*"));
  files[0].context[kFailureKey] = "its process failed: cannot load libcublas.so.13: install it";
  EXPECT_THAT(findings(), MatchesRegex("a inconclusive: its process failed: cannot load.*"));
}

TEST_F(PlantedStudy, ARowThatAnotherLibraryGetsRightDoesNotMakeACardSick) {
  files[0].rows.front().reject(Status::wrong, "off");
  files[0].context["cublas_version"] = "12.8.0";
  EXPECT_THAT(findings(), MatchesRegex("a inconclusive: .* by its fault or the kernel's."));
}

/// One host uploads at 54 GB/s, and the other at 46.
std::vector<gemmscope::Run> checks_of_two_h100s() {
  const std::filesystem::path folder = source_dir() / "tests/analysis/checks";
  return {read_run(folder / "h100-quick-host.json.gz"),
          read_run(folder / "h100-slow-host.json.gz")};
}

TEST(RealChecks, CardsOnUnlikeHostsAreHealthyAloneAndTogether) {
  const std::vector<gemmscope::Run> files = checks_of_two_h100s();
  for (const gemmscope::Run& file : files) EXPECT_EQ(causes_of(judge_cards({&file, 1}).at(0)), "");
  for (const CardHealth& card : judge_cards(files)) EXPECT_EQ(causes_of(card), "");
}

TEST(RealChecks, ALinkThatLosesATenthIsSickOnEitherHost) {
  for (gemmscope::Run& file : checks_of_two_h100s()) {
    for (Row& row : file.rows) {
      if (!is_copy(row)) continue;
      for (Sample& sample : row.samples) sample.device_us /= 0.9;
    }
    const CardHealth card = judge_cards({&file, 1}).at(0);
    EXPECT_EQ(card.health, Health::sick);
    EXPECT_THAT(causes_of(card), testing::StartsWith("PCIe at"));
  }
}

}  // namespace
}  // namespace gemmscope::test
