#include "solvers/shared_factor.hpp"

#include <cmath>
#include <numeric>

#include "solvers/costs.hpp"

namespace kertile {
namespace {

// Rounding errors grow with the condition number, and must stay well below the step itself.
constexpr double kSingleCondition = 6e5;
constexpr double kDoubleCondition = 1e13;
// The norm of what a partial factor leaves out, over ρ: for the sweep, and for polishing.
constexpr double kLowRankError = 0.02;
constexpr double kCompleteError = 1e-4;
constexpr Index kMostCompleteRank = 1500;

// On a path a factor serves the next λ too. So it is charged only a share of its cost, and made
// for a ρ that is smaller by the lead. A factor of low rank is cheaper to replace.
struct Lookahead {
  double share = 1;
  double lead = 1;
};
constexpr Lookahead kDenseLookahead{0.5, 2};
constexpr Lookahead kLowRankLookahead{0.7, 1.5};

}  // namespace

Vector reciprocal_weights(const Vector& weights) {
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / length(weights);
  Vector shape(weights.size());
  for (Index i = 0; i < length(shape); ++i) shape[i] = std::min(mean / weights[i], 1e12);
  return shape;
}

double mean_row_sum(const Gram& gram, const Vector& rho_shape) {
  constexpr Index kRows = 16;
  const Index n = gram.size();
  Matrix<double> row(1, n);
  double total = 0;
  for (Index sample = 0; sample < kRows; ++sample) {
    gram.rows(sample * n / kRows, row.view());
    for (Index i = 0; i < n; ++i) total += row[0][i] / rho_shape[i];
  }
  return std::max(total / kRows, 1.0);
}

SharedFactor::SharedFactor(const Gram& gram, const std::vector<Fold>& folds, const Vector& weights,
                           double budget, Team& team)
    : inputs_{gram, folds, reciprocal_weights(weights), team},
      budget_(budget),
      leading_(gram, Vector(weights.size(), 1), team),
      low_rank_(inputs_),
      single_(inputs_),
      double_(inputs_) {}

void SharedFactor::reset() {
  leading_.reset();
  low_rank_.reset();
  current_ = nullptr;
  norm_ = mean_row_sum(inputs_.gram, inputs_.rho_shape);
  least_rho_ = norm_ / kDoubleCondition;
  strictness_ = 0;
}

void SharedFactor::release() {
  low_rank_.release();
  single_.release();
  double_.release();
  current_ = nullptr;
}

void SharedFactor::tighten() {
  if (current_ == &double_) return;
  ++strictness_;
  current_ = nullptr;
}

double SharedFactor::solve_cost(const Factor* factor, double columns) const {
  if (factor == &single_) return single_.solve_cost(columns);
  if (factor == &double_) return double_.solve_cost(columns);
  return low_rank_.solve_cost(static_cast<double>(low_rank_.rank()), columns);
}

double SharedFactor::sweep_cost(const Request& request, double rho, double solve) const {
  // Beyond a factor of about two either way, iterations grow in proportion to the mismatch.
  const double mismatch = std::max(request.rho, least_rho_) / rho;
  const double passes = costs::row_passes(static_cast<double>(inputs_.gram.size()));
  return request.iterations * std::max({1.0, 0.6 / mismatch, 0.5 * mismatch}) *
         (solve + request.columns * passes);
}

SharedFactor::Plan SharedFactor::plan_dense(const Request& request) {
  const Lookahead ahead = request.on_path ? kDenseLookahead : Lookahead();
  const double rho = std::max(request.rho / ahead.lead, least_rho_);
  const auto plan_for = [&](auto& factor) {
    const double cost = ahead.share * factor.build_cost() +
                        sweep_cost(request, rho, factor.solve_cost(request.columns));
    return factor.needed_bytes() <= budget_ ? Plan{&factor, rho, cost, factor.needed_bytes()}
                                            : Plan{};
  };
  const bool single = request.fits_single && strictness_ == 0 && norm_ < kSingleCondition * rho;
  return single ? plan_for(single_) : plan_for(double_);
}

SharedFactor::Plan SharedFactor::plan_low_rank(const Request& request, double cost_limit) {
  const Lookahead ahead = request.on_path ? kLowRankLookahead : Lookahead();
  const double rho = std::max(request.rho / ahead.lead, least_rho_);
  const auto cost_at = [&](Index pivots) {
    const auto rank = static_cast<double>(pivots);
    return ahead.share * low_rank_.build_cost(rank) +
           sweep_cost(request, rho, low_rank_.solve_cost(rank, request.columns));
  };
  const double room = budget_ - single_.bytes() - double_.bytes();
  Index most = 0;
  for (Index stride = inputs_.gram.size() / 2; stride > 0; stride /= 2) {
    const Index rank = most + stride;
    if (cost_at(rank) <= cost_limit && low_rank_.needed_bytes(static_cast<double>(rank)) <= room) {
      most = rank;
    }
  }
  if (!low_rank_.reach(kLowRankError * rho * std::pow(0.1, strictness_), most)) return {};
  return {&low_rank_, rho, cost_at(low_rank_.rank()), low_rank_.bytes()};
}

SharedFactor::Plan SharedFactor::plan(const Request& request, double cost_limit) {
  Plan best;
  const auto consider = [&](const Plan& plan) { best = plan.cost < best.cost ? plan : best; };
  if (current_ != nullptr) {
    consider({current_, rho_, sweep_cost(request, rho_, solve_cost(current_, request.columns)),
              bytes(), true});
  }
  consider(plan_dense(request));
  consider(plan_low_rank(request, std::min(best.cost, cost_limit)));
  return best;
}

// They are copied as they grow, and each thread that uses them copies the free rows' part.
Index SharedFactor::most_leading(Index users) const {
  const auto n = static_cast<double>(inputs_.gram.size());
  const double copies = 2.5 + static_cast<double>(std::min<Index>(users, 16));
  return static_cast<Index>(
      std::clamp((budget_ - bytes()) / (copies * sizeof(double) * n), 0.0, n));
}

View<const double> SharedFactor::complete(double rho, Index users) {
  const bool reached =
      leading_.grow(kCompleteError * rho, std::min(most_leading(users), kMostCompleteRank));
  return reached ? leading_.rows() : View<const double>();
}

View<const double> SharedFactor::leading(bool more) {
  // With few rows, iterations are cheaper than repairs, until they have failed.
  const Index usual = std::min<Index>(inputs_.gram.size() / 48, 40);
  const Index directions =
      std::min(more ? std::max<Index>(2 * usual, 64) : usual, most_leading(Team::kMostThreads));
  if (directions < 8) return {};
  leading_.grow_to(directions);
  return leading_.rows().slice(0, std::min(directions, leading_.rank()));
}

bool SharedFactor::build(const Plan& plan) {
  if (plan.built) return true;
  if (plan.factor == &single_) double_.release();
  if (plan.factor == &double_) single_.release();
  if (plan.factor != &low_rank_ && plan.bytes + low_rank_.bytes() > budget_) low_rank_.release();
  ++builds_;
  rho_ = plan.rho;
  current_ = plan.factor->build(rho_) ? plan.factor : nullptr;
  if (current_ != nullptr) return true;
  if (plan.factor == &single_) {
    ++strictness_;
  } else {
    least_rho_ = 10 * rho_;
  }
  return false;
}

}  // namespace kertile
