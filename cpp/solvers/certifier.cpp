#include "solvers/certifier.hpp"

#include <cmath>
#include <numeric>

namespace kertile {
namespace {

constexpr double kSingleError = 2e-7;  // Of a fitted value, over the coefficients' norm.
constexpr double kErrorShare = 0.1;    // Of the allowed gap.

bool single_will_do(const Problem& problem, const Accuracy& accuracy) {
  const auto squares = [](const Vector& values) {
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  };
  const double error = kSingleError * std::sqrt(squares(problem.coef) + squares(problem.dual));
  const Loss& loss = problem.objective->loss;
  const double cost = loss_value(loss, loss.tube + error) + loss_value(loss, -loss.tube - error);
  return problem.objective->fits_single && cost / 2 <= kErrorShare * problem.allowed_gap(accuracy);
}

}  // namespace

template <class T>
void Certifier::multiply(const std::vector<Product>& products) const {
  const Index n = gram_.size();
  const Index count = length(products);
  Matrix<T> coefs;
  Matrix<T> values(count, n);
  coefs.reshape(count, n);
  team_.run(count, [&](Index c) { std::copy_n(products[c].coef->data(), n, coefs[c]); });
  if constexpr (std::is_same_v<T, float>) {
    single_->prepare(HUGE_VAL);
    team_.run_blocks(n, 96, [&](Index first, Index rows) {
      typed_loops<float>().add_products(single_->whole().slice(first, rows), nullptr, coefs.view(),
                                        values.view().block(0, first, count, rows));
    });
  } else {
    gram_.multiply(coefs.view(), values.view(), team_);
  }
  team_.run(count, [&](Index c) { std::copy_n(values[c], n, products[c].fitted->data()); });
}

void Certifier::refresh(const Batch& batch, const Accuracy& accuracy) const {
  std::vector<Product> products;
  bool single = accuracy.candidate && single_ != nullptr;
  for (Problem* problem : batch) {
    if (problem->coef_changed) products.push_back({&problem->coef, &problem->fitted});
    if (problem->dual_changed && !(problem->coef_changed && problem->dual == problem->coef)) {
      products.push_back({&problem->dual, &problem->dual_fitted});
    }
    single = single && single_will_do(*problem, accuracy);
  }
  if (products.empty()) return;
  if (single) {
    multiply<float>(products);
  } else {
    multiply<double>(products);
  }
  team_.run(length(batch), [&](Index c) {
    Problem& problem = *batch[c];
    if (problem.coef_changed && problem.dual == problem.coef) problem.dual_fitted = problem.fitted;
    problem.coef_changed = problem.dual_changed = false;
  });
}

void Certifier::certify(const Batch& batch, const Accuracy& accuracy) const {
  const Batch changed = filter(
      batch, [](const Problem& problem) { return problem.coef_changed || problem.dual_changed; });
  refresh(changed, accuracy);
  team_.run(length(changed), [&](Index c) { judge(*changed[c], accuracy); });
}

}  // namespace kertile
