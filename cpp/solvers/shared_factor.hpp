#pragma once

#include <cmath>

#include "solvers/dense_factor.hpp"
#include "solvers/low_rank_factor.hpp"

namespace kertile {

// The mean weight over each row's own.
Vector reciprocal_weights(const Vector& weights);

// Of a few rows of the weighted kernel matrix, which is about its largest eigenvalue.
double mean_row_sum(const Gram& gram, const Vector& rho_shape);

// The sweep's one factor. It picks the cheapest kind that is accurate enough and fits the memory,
// and keeps a factor for as long as the iterations that its ρ wastes cost less than a new one.
class SharedFactor {
 public:
  struct Request {
    double rho;
    double columns;
    double iterations;  // Expected, with the ideal ρ.
    bool on_path;       // Smaller values of ρ will be asked for next.
    bool fits_single;
  };
  struct Plan {
    Factor* factor = nullptr;  // Null if there is none within the limits.
    double rho = 0;
    double cost = HUGE_VAL;  // Of building it and iterating.
    double bytes = 0;
    bool built = false;
  };

  SharedFactor(const Gram& gram, const std::vector<Fold>& folds, const Vector& weights,
               double budget, Team& team);

  // Starts again, for the kernel's current width.
  void reset();
  void release();
  // Asks for more accuracy from now on, after a factor has proved too rough.
  void tighten();

  // Finding the kernel's rank is real work, of which it does no more than `cost_limit` warrants.
  Plan plan(const Request& request, double cost_limit);
  // False if the matrix was too near to singular, in which case later plans allow for that.
  bool build(const Plan& plan);

  const Vector& rho_shape() const { return inputs_.rho_shape; }
  // A few rows L with K ≈ LᵀL in its strongest directions, or about twice as many.
  View<const double> leading(bool more);
  // Enough of them to leave out far less than ρ, or none if that takes too many.
  View<const double> complete(double rho, Index users);
  // About the largest eigenvalue of the weighted kernel matrix.
  double norm() const { return norm_; }
  double bytes() const { return low_rank_.bytes() + single_.bytes() + double_.bytes(); }
  Index builds() const { return builds_; }

 private:
  Index most_leading(Index users) const;
  double solve_cost(const Factor* factor, double columns) const;
  double sweep_cost(const Request& request, double rho, double solve) const;
  Plan plan_dense(const Request& request);
  Plan plan_low_rank(const Request& request, double cost_limit);

  FactorInputs inputs_;
  double budget_;
  PivotedCholesky leading_;
  LowRankFactor low_rank_;
  DenseFactor<float> single_;
  DenseFactor<double> double_;
  Factor* current_ = nullptr;
  double rho_ = 0;
  double norm_ = 0;
  double least_rho_ = 0;
  int strictness_ = 0;
  Index builds_ = 0;
};

}  // namespace kertile
