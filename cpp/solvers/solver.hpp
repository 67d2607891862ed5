#pragma once

#include "solvers/smo_batch.hpp"
#include "solvers/sweep.hpp"

namespace kertile {

// Up to here solves are cheap, and a search can afford to be thorough.
constexpr Index kFewRows = 1000;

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

  void operator+=(const SolverCounts& other) {
    smo_steps += other.smo_steps;
    sweep_iterations += other.sweep_iterations;
    factors += other.factors;
    rows_read += other.rows_read;
    rows_computed += other.rows_computed;
  }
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
    int round;  // Each gives the problems that are left twice the effort of the one before.
  };

  // Problems that one factor can serve.
  struct Group {
    Batch batch;
    double rho = 0;
  };

  Batch unsolved(const Batch& batch, const Accuracy& accuracy) const;
  std::vector<Group> group_by_rho(const Batch& batch);
  void work_on(Group group, const Job& job);
  void race(Group group, const Job& job);
  double smo(const Batch& batch, const Accuracy& accuracy, double budget);
  void sweep(const Batch& batch, const SharedFactor::Plan& plan, const Job& job);
  void polish(const Group& group, const Accuracy& accuracy);

  Gram& gram_;
  const std::vector<Fold>& folds_;
  SolverSettings settings_;
  Team& team_;
  RowCache<float> single_rows_;
  Certifier certifier_;
  SmoBatch smo_;
  SharedFactor factor_;
  double smo_surprise_ = 1;  // What SMO last cost at this width, over what was expected.
  SolverCounts counts_;
};

}  // namespace kertile
