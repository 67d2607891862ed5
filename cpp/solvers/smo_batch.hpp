#pragma once

#include "solvers/certifier.hpp"
#include "solvers/smo.hpp"

namespace kertile {

// Runs SMO on batches of problems, one to a thread, over the row cache that they all share.
class SmoBatch {
 public:
  SmoBatch(const Gram& gram, RowCache<float>& single_rows, const Certifier& certifier,
           double cache_bytes, Team& team);

  // What one problem should take, for a sweep's ρ and a gap that must fall by `digits`. `norm` is
  // the kernel matrix's.
  double expected_cost(const Batch& batch, double rho, double norm, double digits) const;
  // Of filling the cache, if that is still to do.
  double startup_cost() const;
  // The most memory that `run` will hold.
  double needed_bytes(const Batch& batch, const Accuracy& accuracy) const;

  // Gives each problem `budget` operations, and certifies them all. Returns the mean cost, in
  // which a problem that ran out counts as twice the budget.
  double run(const Batch& batch, const Accuracy& accuracy, double budget);

  // Before a problem's limit on SMO steps.
  Index steps_left(const Problem& problem, const Accuracy& accuracy) const;

  void release();
  double bytes() const { return single_rows_.bytes() + double_rows_.bytes(); }
  Index rows_read() const { return rows_read_; }
  Index rows_computed() const { return single_rows_.computed() + double_rows_.computed(); }

 private:
  template <class T>
  double run_with(RowCache<T>& cache, const Batch& batch, const Accuracy& accuracy, double budget);

  const Gram& gram_;
  const Certifier& certifier_;
  double scratch_bytes_;  // For the compact working sets.
  double row_bytes_;
  Team& team_;
  RowCache<float>& single_rows_;
  RowCache<double> double_rows_;
  Index rows_read_ = 0;
};

}  // namespace kertile
