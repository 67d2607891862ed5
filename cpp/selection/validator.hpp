#pragma once

#include <map>
#include <tuple>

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
  // For a hasty solve of a boxed loss: the tame loss of the training rows, which is higher for a
  // smoother model, and that of each split's validation rows in turn.
  double training_loss = 0;
  Vector row_losses = {};
};

// Scores grid points by their clipped validation loss. All splits share one kernel matrix: the
// coefficients of a split's other rows are zero, and their fitted values are its predictions.
class Validator {
 public:
  Validator(const Task& task, const std::vector<Split>& splits, Team& team);

  Index rows() const { return gram_.size(); }
  // How many independent rows of equal weight are as good as those that are validated.
  double effective_rows() const { return effective_rows_; }
  // About how many rows the kernel reaches from a typical one.
  double neighbours(double width) const;

  // The problems of the last path stay, as guides to the next. The same width goes on with it.
  void start_path(double width);
  void forget_warm_starts() { problems_.clear(); }
  // Solves every split for these levels, each from where it last was on this path.
  std::vector<Score> score(const Indices& levels, double lam, const Accuracy& accuracy,
                           bool on_path);

  // The standard error of the difference between two scores that have `row_losses`.
  double standard_error(const Score& a, const Score& b) const;

  // The latest for each level and point.
  const std::vector<Score>& scores() const { return scores_; }
  SolverCounts counts() const { return solver_.counts(); }

 private:
  void pose_missing(const Indices& levels);
  Score judge_level(Index level, double lam, const Accuracy& accuracy) const;

  const Task& task_;
  const std::vector<Split>& splits_;
  Team& team_;
  std::vector<Fold> folds_;
  Vector shares_;  // Of each split's validation rows in turn, in the mean loss.
  double effective_rows_;
  Gram gram_;
  Solver solver_;
  double width_ = 0;  // Of the current path.
  // For each level in use, one for each split.
  std::map<Index, std::vector<Objective>> objectives_;
  std::map<Index, std::vector<Problem>> problems_;
  std::vector<Score> scores_;
  std::map<std::tuple<Index, double, double>, std::size_t> places_;  // By level, λ and width.
};

}  // namespace kertile
