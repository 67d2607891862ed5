#pragma once

#include <map>

#include "selection/final_fit.hpp"

namespace kertile {

struct Split {
  Indices train;
  Indices validation;
  double low = -HUGE_VAL;  // Validation predictions are clipped to [low, high].
  double high = HUGE_VAL;
};

struct Score {
  Index level;
  GridPoint point;
  double mean_loss;  // Over the splits.
  double std_loss;
  // The mean loss less a constant: the part that wild targets cost any model. It ranks grid points
  // the same way, but its digits and its relative changes are not drowned.
  double tame_loss;
  double gap;      // The worst split's.
  bool converged;  // Always so for a hasty solve, which promises nothing.
  bool usable;     // False for a hasty solve that ended far from the solution.
};

// Scores grid points by their clipped validation loss. All splits share one kernel matrix: the
// coefficients of a split's other rows are zero, and their fitted values are its predictions.
class Validator {
 public:
  Validator(const Task& task, const std::vector<Split>& splits, Team& team);

  Index rows() const { return gram_.size(); }
  // About how many rows the kernel reaches from a typical one.
  double neighbours(double width) const;

  // The problems of the last path stay, as guides to the next.
  void start_path(double width);
  void forget_warm_starts() { problems_.clear(); }
  // Solves every split for these levels, each from where it last was on this path.
  std::vector<Score> score(const Indices& levels, double lam, const Accuracy& accuracy,
                           bool on_path);

  const std::vector<Score>& scores() const { return scores_; }
  SolverCounts counts() const { return solver_.counts(); }

 private:
  void pose_missing(const Indices& levels);
  std::pair<double, double> plain_and_tame_loss(const Problem& problem, const Split& split) const;

  const Task& task_;
  const std::vector<Split>& splits_;
  Team& team_;
  std::vector<Fold> folds_;
  Gram gram_;
  Solver solver_;
  // For each level in use, one for each split.
  std::map<Index, std::vector<Objective>> objectives_;
  std::map<Index, std::vector<Problem>> problems_;
  std::vector<Score> scores_;
};

}  // namespace kertile
