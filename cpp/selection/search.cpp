#include "selection/search.hpp"

#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "selection/choice.hpp"
#include "selection/origin.hpp"
#include "selection/pruning.hpp"

namespace kertile {
namespace {

constexpr Index kMostSearchedLevels = 5;
constexpr double kLamRatio = 3.1622776601683795;
constexpr double kWidthRatio = 1.5;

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
  Vector values;  // Descending. Empty for a lattice,
  double origin;  // which is anchored here.
};

class Search {
 public:
  Search(Validator& validator, Axis lams, Axis widths, const Accuracy& accuracy)
      : validator_(validator),
        lams_(std::move(lams)),
        widths_(std::move(widths)),
        accuracy_(accuracy) {}

  void run(const Indices& levels) {
    profiles_.clear();
    validator_.forget_warm_starts();
    for (int place = 0; place < length(widths_.values); ++place) visit(-place, levels);
    if (!widths_.values.empty()) return;
    visit(1, levels);
    refine(levels);
    probe_narrow_widths(levels);
    if (validator_.rows() <= kFewRows) probe_wide_width(levels);
  }

 private:
  double width_at(int place) const {
    return widths_.values.empty() ? widths_.origin * std::pow(kWidthRatio, place)
                                  : widths_.values[-place];
  }

  double lam_at(int step) const {
    return lams_.values.empty() ? lams_.origin * std::pow(kLamRatio, -step) : lams_.values[step];
  }

  double record(Index level) {
    return profiles_[level].empty() ? HUGE_VAL : best_of(profiles_[level])->second.loss;
  }

  // Visits the width that most levels want, with those whose best is near it, until none wants any.
  void refine(const Indices& levels) {
    for (;;) {
      std::map<int, int> votes;
      for (const Index level : levels) {
        if (const auto place = next_place(profiles_[level])) ++votes[*place];
      }
      if (votes.empty()) return;
      const auto fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
      const int place = std::max_element(votes.begin(), votes.end(), fewer)->first;
      Indices near;
      std::copy_if(levels.begin(), levels.end(), std::back_inserter(near), [&](Index level) {
        const Profile& profile = profiles_[level];
        const bool adjacent = std::abs(best_of(profile)->first - place) == 1;
        return profile.count(place) == 0 && (adjacent || next_place(profile) == place);
      });
      visit(place, near);
    }
  }

  // Fine detail on a trend makes a second valley, which no local step would find. So single points
  // are tried at ever narrower widths, until the kernel has almost no neighbours left to lose.
  void probe_narrow_widths(const Indices& levels) {
    int place = kWidthReach;
    for (const Index level : levels) place = std::min(place, profiles_[level].begin()->first);
    for (double neighbours = validator_.neighbours(width_at(place)); place - 3 >= -kWidthReach;) {
      place -= 3;
      const double wider = std::exchange(neighbours, validator_.neighbours(width_at(place)));
      if (neighbours < 4 || neighbours > 0.9 * wider) return;
      validator_.start_path(width_at(place));
      const int step = lams_.values.empty() ? 0 : static_cast<int>(lams_.values.size() / 2);
      Indices hopeful;
      for (const Score& score : validator_.score(levels, lam_at(step), accuracy_, false)) {
        const bool is_new = profiles_[score.level].count(place) == 0;
        if (is_new && score.tame_loss < record(score.level)) hopeful.push_back(score.level);
      }
      if (hopeful.empty()) continue;
      visit(place, hopeful);
      refine(hopeful);
    }
  }

  // With few rows, a handful of remote ones can favour an almost linear fit, beyond a plateau.
  void probe_wide_width(const Indices& levels) {
    int place = -kWidthReach;
    for (const Index level : levels) place = std::max(place, profiles_[level].rbegin()->first + 1);
    visit(std::max(place, 4), levels);
    refine(levels);
  }

  std::vector<Score> solve(int place, int step, const Indices& levels, bool on_path) {
    std::vector<Score> scores = validator_.score(levels, lam_at(step), accuracy_, on_path);
    for (const Score& score : scores) {
      PathBest& best =
          profiles_[score.level].try_emplace(place, PathBest{HUGE_VAL, step}).first->second;
      if (score.usable && score.tame_loss < best.loss) best = {score.tame_loss, step};
    }
    return scores;
  }

  void visit(int place, const Indices& levels) {
    validator_.start_path(width_at(place));
    if (lams_.values.empty()) {
      walk(place, levels);
      return;
    }
    // The end of the last path is a poor guide to the start of a long one.
    if (lams_.values.front() > 100 * lams_.values.back()) validator_.forget_warm_starts();
    const auto steps = static_cast<int>(lams_.values.size());
    for (int step = 0; step < steps; ++step) solve(place, step, levels, step + 1 < steps);
  }

  // Downwards from just above the levels' likely λ, and then upwards for those that peaked at once.
  void walk(int place, const Indices& levels) {
    std::vector<int> expected;
    std::map<Index, PathWatch> watches;
    std::map<Index, double> records;
    for (const Index level : levels) {
      expected.push_back(expected_step(profiles_[level], place));
      watches.emplace(level, PathWatch(records[level] = record(level)));
    }
    std::sort(expected.begin(), expected.end());
    const int start = expected[expected.size() / 2] - 1;
    follow(place, start, 1, watches);
    for (const Index level : levels) {
      const PathBest& best = profiles_[level][place];
      // With few rows the loss is too rough to forecast, and a larger λ costs next to nothing.
      const double to_beat = validator_.rows() <= kFewRows ? HUGE_VAL : records[level];
      if (best.step == start) watches.emplace(level, PathWatch(to_beat, best.loss));
    }
    follow(place, start - 1, -1, watches);
  }

  // Leaves `watches` empty.
  void follow(int place, int step, int direction, std::map<Index, PathWatch>& watches) {
    for (; !watches.empty() && step >= kFirstStep && step <= kLastStep; step += direction) {
      Indices levels;
      for (const auto& entry : watches) levels.push_back(entry.first);
      for (const Score& score : solve(place, step, levels, direction > 0)) {
        const bool goes_on =
            score.usable ? watches.at(score.level).goes_on(score.tame_loss) : direction < 0;
        if (!goes_on) watches.erase(score.level);
      }
    }
    watches.clear();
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
  accuracy.hasty = pruned;
  if (pruned) accuracy.tol = std::max(accuracy.tol, std::min(30 * accuracy.tol, 0.03));

  // Under a loss with a kink, where SMO stops short depends on the last digits of the data, by
  // enough to reorder close rivals. The sweep's iterates follow the data continuously.
  const bool kinked = pruned && is_boxed(task.losses.front());
  Task steady = task;
  if (kinked && task.solver.allow_sweep && task.points.rows <= kFewRows) {
    steady.solver.allow_smo = false;
  }

  Validator validator(steady, splits, team);
  const GridPoint origin = pruned ? lattice_origin(task) : GridPoint{};
  Search search(validator, {descending(lams), origin.lam}, {descending(widths), origin.width},
                accuracy);
  const Index together = std::max<Index>(batch_size(task) / length(splits), 1);
  for (const Indices& part : in_parts(searched, together)) search.run(part);

  std::map<Index, GridPoint> points;
  for (const Index level : searched) {
    const Score& best = least_loss(validator, level);
    // One split is the papers' training-validation rule, which takes the least loss.
    const bool smooths = kinked && splits.size() > 1;
    points[level] = (smooths ? smoothest_rival(validator, best, levels[level]) : best).point;
  }
  std::vector<GridPoint> chosen;
  for (const Index level : all) {
    const Index source = pruned ? nearest_level(levels, searched, logit(levels[level])) : level;
    chosen.push_back(points.at(source));
  }
  return {chosen, validator.scores(), validator.counts()};
}

}  // namespace kertile
