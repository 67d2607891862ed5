#include "selection/search.hpp"

#include <cmath>
#include <numeric>
#include <optional>
#include <set>

#include "selection/origin.hpp"

namespace kertile {
namespace {

constexpr Index kMostSearchedLevels = 5;
constexpr double kLamRatio = 3.1622776601683795;
constexpr double kWidthRatio = 1.5;
// How far the lattices reach from their origins, in steps. Steps along λ go downwards.
constexpr int kFirstLam = -10;
constexpr int kLastLam = 14;
constexpr int kWidthReach = 16;

double logit(double level) { return std::log(level / (1 - level)); }

Index nearest_level(const Vector& levels, const Indices& among, double goal) {
  return *std::min_element(among.begin(), among.end(), [&](Index a, Index b) {
    return std::abs(logit(levels[a]) - goal) < std::abs(logit(levels[b]) - goal);
  });
}

// The centres of equal stretches of log-odds, which is how the best λ varies with the level.
Indices spread_levels(const Vector& levels, const Indices& all) {
  if (length(all) <= kMostSearchedLevels) return all;
  const double low = logit(levels.front());
  const double stretch = (logit(levels.back()) - low) / kMostSearchedLevels;
  std::set<Index> chosen;
  for (Index i = 0; i < kMostSearchedLevels; ++i) {
    chosen.insert(nearest_level(levels, all, low + (static_cast<double>(i) + 0.5) * stretch));
  }
  return {chosen.begin(), chosen.end()};
}

Vector descending(const Vector& values) {
  const std::set<double, std::greater<>> distinct(values.begin(), values.end());
  return {distinct.begin(), distinct.end()};
}

struct Axis {
  Vector values;  // Empty for a lattice,
  double origin;  // which is anchored here.
};

// One level's best point along one path.
struct PathBest {
  double loss = HUGE_VAL;
  int step = 0;
};

class Search {
 public:
  Search(Validator& validator, const Axis& lams, const Axis& widths, const Accuracy& accuracy)
      : validator_(validator), lams_(lams), widths_(widths), accuracy_(accuracy) {}

  void run(const Indices& levels) {
    profiles_.clear();
    const Vector listed = descending(widths_.values);
    for (int place = 0; place < length(listed); ++place) visit(-place, listed[place], levels);
    if (!listed.empty()) return;
    const auto width_at = [&](int place) { return widths_.origin * std::pow(kWidthRatio, place); };
    visit(0, width_at(0), levels);
    for (;;) {
      std::map<int, Indices> wanted;
      for (const Index level : levels) {
        if (const auto place = next_width(profiles_[level])) wanted[*place].push_back(level);
      }
      if (wanted.empty()) return;
      const auto by_demand = [](const auto& a, const auto& b) {
        return a.second.size() < b.second.size();
      };
      const int place = std::max_element(wanted.begin(), wanted.end(), by_demand)->first;
      visit(place, width_at(place), levels);
    }
  }

 private:
  using Profile = std::map<int, PathBest>;  // By the width's place on its axis.

  static Profile::const_iterator best_of(const Profile& profile) {
    return std::min_element(profile.begin(), profile.end(), [](const auto& a, const auto& b) {
      return a.second.loss < b.second.loss;
    });
  }

  // The next width that one level would like to see, if any.
  static std::optional<int> next_width(const Profile& profile) {
    const auto best = best_of(profile);
    const int place = best->first;
    const int coarse = 2;
    if (profile.size() == 1) return place - coarse;
    const auto rise = [&](Profile::const_iterator other) {
      return other->second.loss / nonzero(best->second.loss) - 1;
    };
    const bool narrowest = best == profile.begin();
    const bool widest = std::next(best) == profile.end();
    if (narrowest || widest) {
      const int beyond = place + (widest ? coarse : -coarse);
      // At the wide end the loss levels off for ever, so the last step must have gained something.
      const double gain = rise(widest ? std::prev(best) : std::next(best));
      const bool worthwhile = gain > 0.003 || (profile.size() == 2 && gain >= 0);
      return worthwhile && std::abs(beyond) <= kWidthReach ? std::optional(beyond) : std::nullopt;
    }
    // The parabola through the best and its neighbours says what a finer step might gain.
    const double left = std::prev(best)->first - place;
    const double right = std::next(best)->first - place;
    const double left_slope = rise(std::prev(best)) / left;
    const double curvature = (rise(std::next(best)) / right - left_slope) / (right - left);
    const double slope = left_slope - curvature * left;
    const int side = slope > 0 ? -1 : 1;
    const double hope = std::abs(slope) - 0.5 * curvature;
    const bool worthwhile = hope > 0.003 && profile.count(place + side) == 0;
    return worthwhile ? std::optional(place + side) : std::nullopt;
  }

  void visit(int place, double width, const Indices& levels) {
    validator_.start_path(width);
    if (lams_.values.empty()) {
      walk(place, levels);
      return;
    }
    const Vector listed = descending(lams_.values);
    for (int step = 0; step < length(listed); ++step) {
      const bool on_path = step + 1 < length(listed);
      for (const Score& score : validator_.score(levels, listed[step], accuracy_, on_path)) {
        improve(profiles_[score.level][place], score, step);
      }
    }
  }

  // Returns the relative gain, which is negative for a worse score.
  static double improve(PathBest& best, const Score& score, int step) {
    const double gain = best.loss == score.mean_loss ? 0 : best.loss / score.mean_loss - 1;
    if (score.mean_loss < best.loss) best = {score.mean_loss, step};
    return gain;
  }

  // Where a level's best λ is likely to lie: wider kernels want a smaller one.
  int expected_step(const Profile& profile, int place) const {
    if (profile.empty()) return 1;
    const auto nearest =
        std::min_element(profile.begin(), profile.end(), [&](const auto& a, const auto& b) {
          return std::abs(a.first - place) < std::abs(b.first - place);
        });
    const double shift = (place > nearest->first ? 0.5 : 1) * (place - nearest->first);
    return std::clamp(nearest->second.step + static_cast<int>(std::floor(shift)), kFirstLam + 1,
                      kLastLam);
  }

  // Follows λ in one direction, with each level from its own start until its loss has turned.
  void follow(int place, std::map<Index, int> starts, int direction) {
    std::map<Index, int> idle;  // Steps since the last real gain.
    int step = direction > 0 ? kFirstLam : kLastLam;
    for (; !starts.empty() && step >= kFirstLam && step <= kLastLam; step += direction) {
      Indices active;
      for (const auto& [level, start] : starts) {
        if (direction * (step - start) >= 0) active.push_back(level);
      }
      if (active.empty()) continue;
      const double lam = lams_.origin * std::pow(kLamRatio, -step);
      for (const Score& score : validator_.score(active, lam, accuracy_, direction > 0)) {
        const double gain = improve(profiles_[score.level][place], score, step);
        idle[score.level] = gain > 0.002 ? 0 : idle[score.level] + 1;
        if (gain < -0.002 || idle[score.level] == 2 || !score.converged) starts.erase(score.level);
      }
    }
  }

  void walk(int place, const Indices& levels) {
    std::map<Index, int> starts;
    for (const Index level : levels) starts[level] = expected_step(profiles_[level], place) - 1;
    follow(place, starts, 1);
    std::map<Index, int> upwards;
    for (const auto& [level, start] : starts) {
      if (profiles_[level][place].step == start) upwards[level] = start - 1;
    }
    validator_.forget_warm_starts();
    follow(place, upwards, -1);
  }

  Validator& validator_;
  Axis lams_;
  Axis widths_;
  Accuracy accuracy_;
  std::map<Index, Profile> profiles_;
};

}  // namespace

Selection select(const Task& task, const Vector& levels, const std::vector<Split>& splits,
                 const Vector& lams, const Vector& widths, Team& team) {
  Indices all(levels.size());
  std::iota(all.begin(), all.end(), 0);
  const bool pruned = lams.empty() || widths.empty();
  const Indices searched = pruned ? spread_levels(levels, all) : all;
  Accuracy accuracy = task.accuracy;
  if (pruned) accuracy.tol = std::max(accuracy.tol, std::min(10 * accuracy.tol, 0.03));

  Validator validator(task, splits, team);
  const GridPoint origin = pruned ? lattice_origin(task) : GridPoint{};
  Search search(validator, {lams, origin.lam}, {widths, origin.width}, accuracy);
  const Index together = std::max<Index>(batch_size(task) / length(splits), 1);
  for (const Indices& part : in_parts(searched, together)) search.run(part);

  std::map<Index, const Score*> best;
  for (const Score& score : validator.scores()) {
    const Score*& holder = best[score.level];
    if (holder == nullptr || score.mean_loss < holder->mean_loss) holder = &score;
  }
  std::vector<GridPoint> chosen;
  for (const Index level : all) {
    const Index source = pruned ? nearest_level(levels, searched, logit(levels[level])) : level;
    chosen.push_back(best.at(source)->point);
  }
  return {chosen, validator.scores(), validator.counts()};
}

}  // namespace kertile
