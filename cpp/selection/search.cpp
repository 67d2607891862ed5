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
// On many rows a move must hope to save this share of the loss, as a mean over all the levels. The
// step past the best λ is the dearest of a path, and costs nearly as much for one level as for all.
constexpr double kLeastHope = 0.02;
// On few rows, or few in a level's tail, the loss is too rough to forecast, and any hope will do.
constexpr double kThoroughRows = 500;
constexpr double kThoroughTailRows = 25;
// More than a wide kernel usually loses to a narrow one by sharing its λ.
constexpr double kClearGain = 0.1;
// More than one step in λ saves where noise is much of the loss.
constexpr double kNoiselessGain = 0.4;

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

bool most_gain(const std::vector<Score>& before, const std::vector<Score>& after, double share) {
  Index gains = 0;
  for (Index i = 0; i < length(before); ++i) {
    const double gain = before[i].tame_loss - after[i].tame_loss;
    gains += gain > share * std::abs(before[i].tame_loss) ? 1 : 0;
  }
  return 2 * gains > length(before);
}

struct Axis {
  Vector values;  // Descending. Empty for a lattice,
  double origin;  // which is anchored here.
};

class Search {
 public:
  Search(Validator& validator, Axis lams, Axis widths, const Accuracy& accuracy, bool thorough)
      : validator_(validator),
        lams_(std::move(lams)),
        widths_(std::move(widths)),
        accuracy_(accuracy),
        thorough_(thorough) {}

  void run(const Indices& levels) {
    profiles_.clear();
    validator_.forget_warm_starts();
    for (int place = 0; place < length(widths_.values); ++place) visit(-place, levels);
    if (!widths_.values.empty()) return;
    if (thorough_) {
      visit(1, levels);
    } else {
      scout(levels);
    }
    refine(levels);
    probe_narrow_widths(levels);
    if (is_exhaustive()) probe_wide_width(levels);
  }

 private:
  bool is_exhaustive() const { return thorough_ && validator_.rows() <= kFewRows; }

  // For the sum of the levels' hopes, which is NaN while no solve has been usable.
  bool is_worth(double hope) const {
    return !(hope <= (thorough_ ? 0 : kLeastHope * static_cast<double>(profiles_.size())));
  }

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

  // Visits the first width. At one that is far too wide, the loss falls down a long path of dear
  // solves. So single points at a cheap λ go narrower first, for as long as most levels clearly
  // gain.
  void scout(const Indices& levels) {
    std::vector<Score> narrower = try_point(-2, levels);
    std::vector<Score> here = try_point(0, levels);
    int place = 0;
    for (; most_gain(here, narrower, kClearGain) && place - 4 >= -kWidthReach; place -= 2) {
      note(place, probe_step(), here);
      here = std::exchange(narrower, try_point(place - 4, levels));
    }
    if (place < 0) note(place - 2, probe_step(), narrower);
    if (place < 0 && lams_.values.empty() && wants_smaller_lam(place, here[here.size() / 2])) {
      profiles_.clear();
      visit(1, levels);
      return;
    }
    visit(place, levels, probe_step());
    for (const Index level : levels) {
      // The single points say nothing of widths whose best λ is far from theirs.
      const PathBest best = profiles_[level][place];
      if (best.step > probe_step() + 2) profiles_[level] = {{place, best}};
    }
  }

  // Without noise, a narrow kernel gains only by making up for a λ that is far too large.
  bool wants_smaller_lam(int place, const Score& score) {
    validator_.start_path(width_at(place));
    return most_gain({score}, validator_.score({score.level}, lam_at(1), accuracy_, false),
                     kNoiselessGain);
  }

  int probe_step() const { return static_cast<int>(lams_.values.size() / 2); }

  // One point that is on no path.
  std::vector<Score> try_point(int place, const Indices& levels) {
    validator_.start_path(width_at(place));
    return validator_.score(levels, lam_at(probe_step()), accuracy_, false);
  }

  // Visits the width that most levels want, with those whose best is near it, until none wants any.
  void refine(const Indices& levels) {
    for (;;) {
      std::map<Index, int> wishes;
      std::map<int, double> hopes;
      for (const Index level : levels) {
        if (const auto move = next_move(profiles_[level])) {
          wishes[level] = move->place;
          hopes[move->place] += move->hope;
        }
      }
      std::map<int, int> votes;
      for (const auto& [level, place] : wishes) {
        if (is_worth(hopes[place])) ++votes[place];
      }
      if (votes.empty()) return;
      const auto fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
      const int place = std::max_element(votes.begin(), votes.end(), fewer)->first;
      Indices near;
      std::copy_if(levels.begin(), levels.end(), std::back_inserter(near), [&](Index level) {
        const Profile& profile = profiles_[level];
        const bool adjacent = std::abs(best_of(profile)->first - place) == 1;
        const bool wished = wishes.count(level) > 0 && wishes[level] == place;
        return profile.count(place) == 0 && (adjacent || wished);
      });
      visit(place, near);
    }
  }

  // Fine detail on a trend makes a second valley, which no local step would find. So single points
  // are tried at ever narrower widths, until the kernel has almost no neighbours left to lose. On
  // many rows, the middle level looks for all.
  void probe_narrow_widths(const Indices& levels) {
    int place = kWidthReach;
    for (const Index level : levels) place = std::min(place, profiles_[level].begin()->first);
    for (double neighbours = validator_.neighbours(width_at(place)); place - 3 >= -kWidthReach;) {
      place -= 3;
      const double wider = std::exchange(neighbours, validator_.neighbours(width_at(place)));
      if (neighbours < 4 || neighbours > 0.9 * wider) return;
      const Indices tried = thorough_ ? levels : Indices{levels[levels.size() / 2]};
      Indices hopeful;
      for (const Score& score : try_point(place, tried)) {
        const bool is_new = profiles_[score.level].count(place) == 0;
        if (is_new && score.tame_loss < record(score.level)) hopeful.push_back(score.level);
      }
      if (hopeful.empty()) continue;
      if (!thorough_) hopeful = levels;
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

  void note(int place, int step, const std::vector<Score>& scores) {
    for (const Score& score : scores) {
      PathBest& best =
          profiles_[score.level].try_emplace(place, PathBest{HUGE_VAL, step}).first->second;
      if (score.usable && score.tame_loss < best.loss) best = {score.tame_loss, step};
    }
  }

  std::vector<Score> solve(int place, int step, const Indices& levels, bool on_path) {
    std::vector<Score> scores = validator_.score(levels, lam_at(step), accuracy_, on_path);
    note(place, step, scores);
    return scores;
  }

  // The median of the steps at which the levels' best λ is expected.
  int likely_step(int place, const Indices& levels) {
    std::vector<int> steps;
    for (const Index level : levels) steps.push_back(expected_step(profiles_[level], place));
    std::sort(steps.begin(), steps.end());
    return steps[steps.size() / 2];
  }

  void visit(int place, const Indices& levels, std::optional<int> start = std::nullopt) {
    validator_.start_path(width_at(place));
    if (lams_.values.empty()) {
      walk(place, start.value_or(likely_step(place, levels) - 1), levels);
      return;
    }
    // The end of the last path is a poor guide to the start of a long one.
    if (lams_.values.front() > 100 * lams_.values.back()) validator_.forget_warm_starts();
    const auto steps = static_cast<int>(lams_.values.size());
    for (int step = 0; step < steps; ++step) solve(place, step, levels, step + 1 < steps);
  }

  // Downwards from just above the levels' likely λ, and then upwards for those that peaked at once.
  void walk(int place, int start, const Indices& levels) {
    std::map<Index, PathWatch> watches;
    std::map<Index, double> records;
    for (const Index level : levels) {
      watches.emplace(level, PathWatch(records[level] = record(level)));
    }
    follow(place, start, 1, watches);
    for (const Index level : levels) {
      const PathBest& best = profiles_[level][place];
      // With few rows the loss is too rough to forecast, and a larger λ costs next to nothing.
      const double to_beat = is_exhaustive() ? HUGE_VAL : records[level];
      if (best.step == start) watches.emplace(level, PathWatch(to_beat, best.loss));
    }
    follow(place, start - 1, -1, watches);
  }

  // Leaves `watches` empty.
  void follow(int place, int step, int direction, std::map<Index, PathWatch>& watches) {
    bool may_last = thorough_;  // Long enough for a factor to serve another λ.
    for (; !watches.empty() && step >= kFirstStep && step <= kLastStep; step += direction) {
      Indices levels;
      for (const auto& entry : watches) levels.push_back(entry.first);
      double total = 0;
      for (const Score& score : solve(place, step, levels, direction > 0 && may_last)) {
        double hope = direction < 0 ? HUGE_VAL : 0;  // A larger λ is easier to solve.
        if (score.usable) hope = watches.at(score.level).hope_after(score.tame_loss);
        if (hope == 0) watches.erase(score.level);
        total += hope;
      }
      if (!is_worth(total)) break;
      may_last = thorough_ || (total < HUGE_VAL && is_worth(total / 10));
    }
    watches.clear();
  }

  Validator& validator_;
  Axis lams_;
  Axis widths_;
  Accuracy accuracy_;
  bool thorough_;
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
  accuracy.candidate = true;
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
  const auto rows = static_cast<double>(validator.rows());
  const double tail = std::min(levels[searched.front()], 1 - levels[searched.back()]);
  const bool thorough = rows <= kThoroughRows || rows * tail < kThoroughTailRows;
  Search search(validator, {descending(lams), origin.lam}, {descending(widths), origin.width},
                accuracy, thorough);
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
