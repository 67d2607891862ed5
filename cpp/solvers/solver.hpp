#pragma once

#include "solvers/smo.hpp"
#include "solvers/sweep.hpp"

namespace kertile {

struct SolverSettings {
  bool allow_sweep = true;
  bool allow_smo = true;
  double cache_bytes = 1024.0 * 1024 * 1024;  // For kernel rows and factors together.
};

struct SolverCounts {
  Index smo_steps = 0;
  Index sweep_iterations = 0;
  Index factors = 0;
  Index rows_read = 0;
  Index rows_computed = 0;
};

// Solves batches of problems that share a kernel matrix and a λ, each by whichever of SMO and the
// sweep is predicted to take fewer operations. SMO runs on a budget of what the sweep would cost,
// so a wrong guess loses little, and each starts from where the other stopped.
class Solver {
 public:
  // Problems must refer to elements of `folds`.
  Solver(Gram& gram, const std::vector<Fold>& folds, const Vector& weights,
         const SolverSettings& settings, Team& team);

  // Problems that were solved at another width must be restarted.
  void set_width(double width);
  // Leaves every problem with a certified gap. `on_path` says that smaller λ will follow.
  void solve(const Batch& batch, double lam, const Accuracy& accuracy, bool on_path);

  SolverCounts counts() const;

 private:
  struct Job {
    Accuracy accuracy;
    bool on_path;
    int round;
  };

  std::vector<std::pair<Batch, double>> group_by_rho(const Batch& batch);
  Batch unsolved(const Batch& batch, const Accuracy& accuracy) const;
  bool can_sweep(const Problem& problem) const;
  Index steps_left(const Problem& problem, const Accuracy& accuracy) const;
  double expected_smo_cost(const Batch& batch, double rho, double digits) const;
  void solve_group(Batch batch, double rho, const Job& job);
  double smo(const Batch& batch, const Job& job, double budget);
  template <class T>
  double smo_with(RowCache<T>& cache, const Batch& batch, const Accuracy& accuracy, double budget);
  void polish(const Batch& batch, double rho, const Accuracy& accuracy);
  void sweep(const Batch& batch, const SharedFactor::Plan& plan, const Job& job);

  Gram& gram_;
  const std::vector<Fold>& folds_;
  SolverSettings settings_;
  Team& team_;
  RowCache<float> single_rows_;
  RowCache<double> double_rows_;
  SharedFactor factor_;
  double smo_surprise_ = 1;  // What SMO last cost at this width, over what was expected.
  SolverCounts counts_;
};

}  // namespace kertile
