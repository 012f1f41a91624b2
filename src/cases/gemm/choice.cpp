#include "cases/gemm/choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/errors.hpp"
#include "measure/bursts.hpp"

namespace gemmscope {
namespace {

/// A choice for each launch so far, and their time together.
struct Route {
  std::vector<Candidate> launches;
  double seconds = 0;
};

/// Those of `candidates` that run, fastest first.
std::vector<Route> race(const std::vector<Candidate>& candidates, const OperandPool& pool,
                        const Session& session) {
  if (candidates.size() == 1) return {{.launches = candidates}};
  std::vector<Route> routes;
  const Timing& timing = session.options().timing;
  BurstLimits limits = limits_for(pool, timing);
  std::string refusal;
  double best = std::numeric_limits<double>::infinity();
  for (const Candidate& candidate : candidates) {
    session.check_stop();
    try {
      limits.graph = candidate.capturable;
      routes.push_back(
          {{candidate}, probe(pool.device(), candidate.prepare(), timing, limits, best)});
      best = std::min(best, routes.back().seconds);
    } catch (const Unsupported& declined) {
      refusal = declined.what();
    } catch (const OutOfMemory& declined) {
      refusal = declined.what();
    }
  }
  if (routes.empty()) throw Unsupported(refusal);
  std::ranges::stable_sort(routes, {}, &Route::seconds);
  return routes;
}

std::string cache_key(const Kernel& kernel, std::span<const Problem> layers, const Timing& timing) {
  std::string key = fmt::format("{} {} {}", kernel.name, timing.warm ? "warm" : "cold",
                                timing.back_to_back ? kBackToBack : kSpaced);
  for (const Problem& layer : layers) key += ' ' + layer.key();
  return key;
}

Candidate tuned(const std::vector<Candidate>& candidates, const std::string& key,
                const OperandPool& pool, const Session& session, TuneCache& cache) {
  if (const auto label = cache.find(key)) {
    const auto known = std::ranges::find(candidates, *label, &Candidate::label);
    if (known != candidates.end()) return *known;
  }
  Candidate winner = race(candidates, pool, session).front().launches.front();
  cache.store(key, winner.label);
  return winner;
}

}  // namespace

std::vector<Candidate> shortlist(const Kernel& kernel, const OperandPool& pool,
                                 const Session& session, TuneCache* cache) {
  std::vector<Route> routes(1);
  std::size_t layer = 0;
  for (const std::vector<Candidate>& candidates : candidates_of(kernel, pool)) {
    const auto layers = pool.layers().subspan(layer, candidates.front().units.size());
    layer += layers.size();
    std::vector<Route> steps{{.launches = {candidates.front()}}};
    if (kernel.role == Role::vendor) {
      steps = race(candidates, pool, session);
    } else if (cache && candidates.size() > 1) {
      steps[0].launches = {tuned(candidates, cache_key(kernel, layers, session.options().timing),
                                 pool, session, *cache)};
    }
    std::vector<Route> longer;
    for (const Route& route : routes) {
      for (const Route& step : steps) {
        Route& next = longer.emplace_back(route);
        next.launches.push_back(step.launches.front());
        next.seconds += step.seconds;
      }
    }
    routes = std::move(longer);
  }
  std::ranges::stable_sort(routes, {}, &Route::seconds);
  std::vector<Candidate> best_first;
  best_first.reserve(routes.size());
  for (Route& route : routes) best_first.push_back(in_sequence(std::move(route.launches)));
  return best_first;
}

Candidate labelled(const Kernel& kernel, const OperandPool& pool, const std::string& label) {
  const std::vector<std::vector<Candidate>> launches = candidates_of(kernel, pool);
  for (const Candidate& first : launches.front()) {
    if (launches.size() == 1 && first.label == label) return first;
    for (std::size_t i = 0; launches.size() == 2 && i < launches.back().size(); ++i) {
      Candidate both = in_sequence({first, launches.back()[i]});
      if (both.label == label) return both;
    }
  }
  throw Unsupported(fmt::format("it has no configuration [{}]", label));
}

}  // namespace gemmscope
