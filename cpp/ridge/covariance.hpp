// The kernel of the Regressors' centre: a sum of terms, each on some of a point's coordinates.
#pragma once

#include <string>

#include "kernels/gram.hpp"

namespace kertile {

// amplitude × envelope(x) × envelope(x') × formula(x, x'), between points that have the same label,
// and otherwise 0.
struct Term {
  std::string formula;  // "constant", "linear", or one of simd/formulas.hpp.
  Index first;          // The coordinates that the formula sees.
  Index count;
  Index label;  // The coordinate that must be equal, or kUnused.
  double amplitude;
  Index envelope;  // The coordinate that holds it, or kUnused for 1.
};

constexpr Index kUnused = -1;

// Targets that are a function's values plus noise.
struct Observations {
  View<const double> points;
  const double* targets;
  const double* noise;  // Each row's own variance.
};

class Covariance {
 public:
  // Rows are computed this many at a time, which all use a point while it is in the cache.
  static constexpr Index kStrip = 16;

  // The sums s among the points, for each run of terms and each strip of the lower triangle. They
  // are packed in one allocation, which the allocator can reuse without faulting it in again.
  class Sums {
   public:
    explicit Sums(const Covariance& covariance);
    View<double> strip(Index base, Index first_row);

   private:
    Index size_;
    Matrix<double> packed_;
  };

  // `points` must outlive this object. Terms that differ only in label and amplitude share their
  // formula's values if they are adjacent. Throws std::invalid_argument for a term that is wrong.
  Covariance(View<const double> points, std::vector<Term> terms);

  // Takes in a change to the values of the points.
  void refresh() { transpose(points_, features_.view()); }

  Index size() const { return points_.rows; }
  View<const double> points() const { return points_; }

  // k(x, x).
  double variance(const double* point) const;

  // The values between a strip of queries and the first out.cols points. `out` is padded, and
  // its padding is spoilt.
  void evaluate(View<const double> queries, View<double> out) const {
    evaluate(queries, out, nullptr, 0);
  }

  // The values between any number of queries and all points. `out` needs no padding.
  void fill(View<const double> queries, View<double> out, Team& team) const;

  // The lower triangle of C, the values among the points with `noise` added to the diagonal.
  Matrix<double> with_noise(const double* noise, Team& team, Sums* kept = nullptr) const;

  // Returns the derivative of ½ Σ weights[i][j] k(i, j) with respect to each amplitude, and puts
  // its gradient with respect to the points in `out`. `weights` is symmetric, padded, given by its
  // lower triangle, and spoilt. `sums` are those that with_noise kept.
  Vector differentiate(View<double> weights, Sums& sums, View<double> out) const;

 private:
  // A run of terms with the same formula on the same coordinates, and the same envelope.
  struct Base {
    const TermLoops* loops;
    Index first_term;
    Index last_term;
    double shared;  // The amplitudes of the terms without a label.
    std::vector<LabelledAmplitude> labelled;
    Index envelope;
    const double* envelopes;

    Amplitudes amplitudes(Index first_point) const {
      return {shared, labelled.data(), length(labelled), first_point, envelope, envelopes};
    }
  };

  // Unless `kept` is null, it receives the sums, as those of the strip that starts at `row`.
  void evaluate(View<const double> queries, View<double> out, Sums* kept, Index row) const;

  View<const double> points_;
  Matrix<double> features_;  // The points as padded columns.
  std::vector<Term> terms_;
  std::vector<Base> bases_;
};

constexpr const char* kNotDefinite = "the covariance is not positive definite";

}  // namespace kertile
