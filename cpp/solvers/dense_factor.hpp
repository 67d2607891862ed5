// The inverse B of the whole shifted kernel matrix. A fold whose other rows are v is solved exactly
// by first taking  B[v, v]⁻¹ (B defect)[v]  off the defect at v, which makes the step vanish there.
#pragma once

#include "solvers/factor.hpp"

namespace kertile {

template <class T>
class DenseFactor final : public Factor {
 public:
  explicit DenseFactor(const FactorInputs& inputs) : inputs_(inputs) {}

  bool build(double rho) override;
  void solve(const std::vector<FoldColumns>& groups, View<double> defects,
             View<double> steps) override;
  void release();

  double bytes() const { return inverse_.rows() > 0 ? needed_bytes() : 0; }
  double needed_bytes() const;
  double build_cost() const;
  double solve_cost(double columns) const;

 private:
  // out[c][i] = <matrix[rows[i]], columns[c]> for each group's columns, on all threads.
  template <class Pick>
  void multiply_held_out(const std::vector<FoldColumns>& groups, const Pick& pick,
                         View<const T> columns, View<T> out);

  const FactorInputs& inputs_;
  Matrix<T> inverse_;
  std::vector<Matrix<T>> corners_;  // B[v, v]⁻¹ for each fold.
  Matrix<T> defects_;
  Matrix<T> steps_;
  Matrix<T> leaks_;
};

}  // namespace kertile
