// Brings the fitted values and the duality gap up to date, after a solver has moved coefficients.
#pragma once

#include "kernels/row_cache.hpp"
#include "solvers/problem.hpp"

namespace kertile {

// A pass over the true kernel in double precision costs as much as a whole solve from a warm start.
// So candidates are measured on the matrix in single precision, which takes a quarter of the time,
// as long as its rounding errors are small beside the gap that they are allowed.
class Certifier {
 public:
  // `single` is null if there is no room to keep that matrix whole.
  Certifier(const Gram& gram, RowCache<float>* single, Team& team)
      : gram_(gram), single_(single), team_(team) {}

  // Computes the fitted values, in one pass over the kernel for the whole batch.
  void refresh(const Batch& batch, const Accuracy& accuracy) const;
  // Refreshes and judges the problems that have changed.
  void certify(const Batch& batch, const Accuracy& accuracy) const;

 private:
  struct Product {
    const Vector* coef;
    Vector* fitted;
  };

  template <class T>
  void multiply(const std::vector<Product>& products) const;

  const Gram& gram_;
  RowCache<float>* single_;
  Team& team_;
};

}  // namespace kertile
