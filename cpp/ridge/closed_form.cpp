#include "ridge/closed_form.hpp"

#include <map>
#include <stdexcept>

#include "support/inverse.hpp"

namespace kertile {
namespace {

void hold_out(const Posterior& posterior, const Indices& fold, Vector& residual, Team& team) {
  const Index size = length(fold);
  if (size == 1) {
    residual[fold[0]] = posterior.coef[fold[0]] / posterior.inverse[fold[0]][fold[0]];
    return;
  }
  Matrix<double> block(size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) block[i][j] = posterior.inverse[fold[i]][fold[j]];
  }
  if (!invert_spd(block.view(), team)) throw std::domain_error("a fold cannot be held out");
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) residual[fold[i]] += block[i][j] * posterior.coef[fold[j]];
  }
}

}  // namespace

RidgeFit fit_ridge(const Observations& rows, Mixture mixture, const Indices& folds, Team& team) {
  const Posterior posterior = condition(rows, mixture, team);
  const Index n = length(folds);
  RidgeFit fit{posterior.coef, Vector(n)};
  std::map<Index, Indices> members;
  for (Index i = 0; i < n; ++i) members[folds[i]].push_back(i);
  for (const auto& [number, fold] : members) hold_out(posterior, fold, fit.residual, team);
  return fit;
}

}  // namespace kertile
