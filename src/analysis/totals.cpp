#include "analysis/totals.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/rows.hpp"

namespace gemmscope {
namespace {

struct Best {
  const Result* any = nullptr;
  const Result* vendor = nullptr;
};

/// Size and precision.
using TotalKey = std::pair<std::string, std::string>;
using Index = std::map<TotalKey, Best>;

Index index_of(const Run& run) {
  Index index;
  for (const Result& row : run.results) {
    if (!is_timed(row)) continue;
    const auto keep = [&](const Result*& best) {
      if (best == nullptr || row.time_us() < best->time_us()) best = &row;
    };
    Best& best = index[{row.size, row.precision}];
    keep(best.any);
    if (row.vendor) keep(best.vendor);
  }
  return index;
}

Total total_in(std::string_view precision, const Workload& workload, const Index& index) {
  Total total{.precision = std::string(precision), .vendor_us = 0};
  std::map<TotalKey, Share> shares;
  std::set<TotalKey> others;
  for (const Item& item : workload.items) {
    const std::string_view own = item.precision != nullptr ? item.precision->name : precision;
    if (precision != kAsListed && own != precision) {
      others.insert({to_string(item.gemm), std::string(own)});
      continue;
    }
    Share& share = shares[{to_string(item.gemm), std::string(own)}];
    if (share.items++ == 0) share.item = &item;
    share.calls += static_cast<double>(item.calls);
  }
  total.others = others.size();
  for (auto& [key, share] : shares) {
    const auto found = index.find(key);
    if (found == index.end()) {
      ++total.missing;
      continue;
    }
    const auto [row, vendor] = found->second;
    share.row = row;
    total.shares.push_back(share);
    total.time_us += share.time_us();
    total.flops += share.calls * row->flops;
    total.rel_error = std::max(total.rel_error, row->rel_error);
    if (vendor == nullptr) total.vendor_us.reset();
    if (total.vendor_us) *total.vendor_us += share.calls * vendor->time_us();
  }
  std::ranges::stable_sort(total.shares, std::greater(), &Share::time_us);
  return total;
}

/// Whether every item states its precision, and they are not all the same.
bool is_mixed(const Workload& workload) {
  std::set<const Precision*> stated;
  for (const Item& item : workload.items) stated.insert(item.precision);
  return stated.size() > 1 && !stated.contains(nullptr);
}

Totals totals_of(const Workload& workload, const Index& index, double budget) {
  Totals all{.workload = &workload};
  std::vector<Total>& totals = all.totals;
  for (const Precision& precision : precisions()) {
    totals.push_back(total_in(precision.name, workload, index));
  }
  if (is_mixed(workload)) totals.push_back(total_in(kAsListed, workload, index));
  std::erase_if(totals, [](const Total& total) { return total.shares.empty(); });

  const auto is_whole = [](const Total& total) { return total.left_out() == 0; };
  const auto fp32 = std::ranges::find(totals, "fp32", &Total::precision);
  for (Total& total : totals) {
    if (fp32 == totals.end() || !is_whole(*fp32) || !is_whole(total)) continue;
    total.speedup = fp32->time_us / total.time_us;
  }
  const auto lead = std::ranges::min_element(totals, {}, [&](const Total& total) {
    return std::tuple(total.others > 0, total.missing, total.rel_error > budget, total.time_us);
  });
  all.lead = static_cast<std::size_t>(lead - totals.begin());
  return all;
}

}  // namespace

std::vector<Totals> totals_of(const Run& run) {
  std::vector<Totals> all;
  if (run.workloads.empty()) return all;
  const Index index = index_of(run);
  for (const Workload& workload : run.workloads) {
    all.push_back(totals_of(workload, index, run.budget));
  }
  return all;
}

}  // namespace gemmscope
