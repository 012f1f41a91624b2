// Batches and the four layouts: against their definition, and through each real vendor.

#include <gmock/gmock.h>

#include <set>

#include "support/devices.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

constexpr std::array kLayouts{Layout::nt, Layout::nn, Layout::tn, Layout::tt};

/// In fp32, element by element. `w_stride` is 1, or 0 to use the first W for every product.
void by_definition(const Problem& problem, const Operands& operands, Layout layout, int w_stride) {
  const auto [m, n, k] = Shape{problem.m, problem.n, problem.k};
  for (std::int64_t place = 0; place < problem.batch * m * n; ++place) {
    const std::int64_t product = place / (m * n);
    const std::int64_t i = place / n % m;
    const std::int64_t j = place % n;
    const float* x = static_cast<const float*>(operands.x) + (product * m * k);
    const float* w = static_cast<const float*>(operands.w) + (product * w_stride * n * k);
    double sum = 0;
    for (std::int64_t p = 0; p < k; ++p) {
      sum += double{x[name_of(layout)[0] == 'n' ? (i * k) + p : (p * m) + i]} *
             w[name_of(layout)[1] == 'n' ? (p * n) + j : (j * k) + p];
    }
    static_cast<float*>(operands.y)[place] = static_cast<float>(sum);
  }
}

class Layouts : public Stage {
 protected:
  void add_reading_as(Layout layout, int w_stride = 1) {
    const auto around = [=](const Problem& problem, const Operands& operands, int, const auto&) {
      by_definition(problem, operands, layout, w_stride);
    };
    add(std::string(name_of(layout)), {{.around = around}}).supports =
        [](const Problem& problem, const DeviceInfo&) { return needs_dense(problem); };
  }

  std::vector<Row> rows_of(const Gemm& gemm) {
    options.precisions = {"fp32"};
    const Workload bare{.items = {{.gemm = gemm}}};
    return run(plan_workloads({&bare, 1}, options, device, kernels)).rows;
  }
};

TEST(GemmNames, ReadBack) {
  for (const char* name : {"1x2x3", "1x2x3_b16", "1x2x3_nn", "1x2x3_b2_tt", "1x2x3_tn"}) {
    EXPECT_EQ(to_string(parse_gemm(name)), name);
  }
  EXPECT_EQ(parse_gemm("1x2x3_b4_tn"), (Gemm{{1, 2, 3}, 4, Layout::tn}));
  EXPECT_EQ(to_string(parse_gemm("1x2x3_b1_nt")), "1x2x3");
}

TEST_F(Layouts, OnlyAKernelThatReadsTheRightOnePasses) {
  for (const Layout layout : kLayouts) add_reading_as(layout);
  for (const Layout layout : kLayouts) {
    for (const std::int64_t batch : {1, 7}) {
      const std::vector<Row> rows = rows_of({{67, 70, 5}, batch, layout});
      ASSERT_EQ(rows.size(), 5);
      for (const Row& row : std::span(rows).subspan(1)) {
        EXPECT_EQ(row.status, row.kernel == name_of(layout) ? Status::ok : Status::wrong)
            << row.name();
      }
    }
  }
}

TEST_F(Layouts, EachProductOfABatchHasItsOwnW) {
  add_reading_as(Layout::nt, 0);
  const Row row = rows_of({{4, 6, 8}, 2}).back();
  EXPECT_EQ(row.name(), "gemm/4x6x8_b2/fp32/nt");
  EXPECT_EQ(row.status, Status::wrong);
}

TEST_F(Layouts, ABatchCountsEveryProduct) {
  add_reading_as(Layout::nt);
  const Row row = rows_of({{4, 6, 8}, 3}).back();
  EXPECT_EQ(row.m, 4);
  EXPECT_EQ(row.flops, 3 * 2 * 4 * 6 * 8);
  EXPECT_EQ(row.least_bytes, 3 * 4 * (32 + 48 + 24));
}

TEST_F(Layouts, OtherKernelsAreSkippedWithTheReason) {
  add_reading_as(Layout::nn);
  EXPECT_THAT(rows_of({{4, 6, 8}, 1, Layout::nn}).front().reason, HasSubstr("no layout nn"));
  EXPECT_THAT(rows_of({{4, 6, 8}, 2}).front().reason, HasSubstr("no batch"));
}

class VendorLayouts : public testing::TestWithParam<Backend> {};

TEST_P(VendorLayouts, AreAllRightAndTimed) {
  const RealDevice& real = real_device(GetParam());
  if (!real.device) GTEST_SKIP() << real.why_absent;
  Workload list{.title = "list"};
  for (const Layout layout : kLayouts) {
    list.items.push_back({.gemm = {{33, 17, 51}, 3, layout}});
    list.items.push_back({.gemm = {{32, 48, 64}, layout == Layout::tn ? 1 : 5, layout}});
  }
  const StudyOptions options{.precisions = {"fp64", "fp32", "bf16", "fp8", "int8"},
                             .timing = {.warm = true, .repetitions = 1, .burst_calls = 2}};
  const auto run = Session(*real.device).run(plan_workloads({&list, 1}, options, *real.device));
  std::set<std::string> timed;
  for (const Row& row : run.rows) {
    EXPECT_NE(row.status, Status::wrong) << row.name() << ": " << row.reason;
    if (row.status == Status::ok && row.precision == "fp32") timed.insert(row.size);
  }
  EXPECT_EQ(timed.size(), list.items.size());
}

INSTANTIATE_TEST_SUITE_P(Devices, VendorLayouts, testing::Values(Backend::cpu, Backend::cuda),
                         [](const auto& test) {
                           return test.param == Backend::cpu ? "cpu" : "cuda";
                         });

}  // namespace
}  // namespace gemmscope::test
