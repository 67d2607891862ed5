// Block Gauss-Jordan elimination that keeps symmetry. It does the arithmetic of a Cholesky
// factorisation, its inversion and their product in one pass, in which every step is a matrix
// product of the same size, so all threads have work to the end. Without the
// updates of the rows that have been pivots, it leaves out the product.
#include "support/inverse.hpp"

#include <cmath>

#include "support/blas.hpp"

namespace kertile {
namespace {

constexpr Form kPlain = Form::kPlain;
constexpr Form kTransposed = Form::kTransposed;

// With P the pivot block and R the inverse of its Cholesky factor: each block A of the pivot's
// column becomes A P⁻¹, and `panel` receives A Rᵀ, whose outer product the rest is to lose.
template <class T>
void scale_column(View<T> matrix, Index pivot, View<T> root, View<T> panel, Index first,
                  Index size) {
  const Index width = root.rows;
  const View<T> part = panel.block(first, 0, size, width);
  if (first > pivot) {
    const View<T> block = matrix.block(first, pivot, size, width);
    Blas<T>::gemm(1, block, kPlain, root, kTransposed, 0, part);
    Blas<T>::gemm(1, part, kPlain, root, kPlain, 0, block);
    return;
  }
  const View<T> block = matrix.block(pivot, first, width, size);
  if (first == pivot) {
    Blas<T>::gemm(-1, root, kTransposed, root, kPlain, 0, block);
    return;
  }
  Blas<T>::gemm(1, block, kTransposed, root, kTransposed, 0, part);
  Blas<T>::gemm(1, root, kTransposed, part, kTransposed, 0, block);
}

// In place of scale_column for the blocks up to the pivot: their part of the triangular root.
template <class T>
void store_root(View<T> matrix, Index pivot, View<T> root, View<T> panel, Index first, Index size) {
  const Index width = root.rows;
  const View<T> lower = matrix.block(pivot, first, width, size);
  if (first == pivot) return transpose(root, lower);
  const View<T> part = panel.slice(first, size);
  Blas<T>::gemm(1, lower, kTransposed, root, kTransposed, 0, part);
  for (Index i = 0; i < size; ++i) {
    std::transform(part[i], part[i] + width, matrix[first + i] + pivot, std::negate<>());
  }
  for (Index i = 0; i < width; ++i) std::fill_n(lower[i], size, T{0});
}

template <class T>
void eliminate(View<T> matrix, Index pivot, View<T> panel, Index first, Index size) {
  const auto subtract = [&](Index from, Index to) {
    Blas<T>::gemm(-1, panel.slice(first, size), kPlain, panel.slice(from, to - from), kTransposed,
                  1, matrix.block(first, from, size, to - from));
  };
  if (first != pivot) subtract(0, std::min(first + size, pivot));
  if (first > pivot) subtract(pivot + panel.cols, first + size);
}

// Elimination leaves the lower triangle of minus the inverse.
template <class T>
void negate_and_mirror(View<T> matrix, Index first, Index size) {
  for (Index i = first; i < first + size; ++i) {
    for (Index j = 0; j <= i; ++j) matrix[i][j] = -matrix[i][j];
    for (Index j = first; j < i; ++j) matrix[j][i] = matrix[i][j];
  }
  transpose(matrix.block(first, 0, size, first), matrix.block(0, first, first, size));
}

template <class T>
std::optional<double> invert(View<T> matrix, bool whole, Team& team) {
  const Index n = matrix.rows;
  const Index block = std::clamp<Index>(n / 16 / 32 * 32, 32, 192);
  const Index count = blocks_of(n, block);
  const auto longest_first = [&](const auto& task) {
    const auto one = [&](Index index) {
      const Index first = (count - 1 - index) * block;
      task(first, std::min(block, n - first));
    };
    // A small matrix would spend its time moving between the cores' caches.
    const Index shares = n < 384 ? 1 : count;
    team.run(shares, [&](Index share) {
      for (Index index = share; index < count; index += shares) one(index);
    });
  };
  Matrix<T> roots(block, block);
  Matrix<T> panels(n, block);
  double log_determinant = 0;
  for (Index pivot = 0; pivot < n; pivot += block) {
    const Index width = std::min(block, n - pivot);
    const View<T> root = roots.view().block(0, 0, width, width);
    const View<T> panel = panels.view().block(0, 0, n, width);
    copy(matrix.block(pivot, pivot, width, width), root);
    if (!Blas<T>::inverse_cholesky(root)) return std::nullopt;
    for (Index i = 0; i < width; ++i) log_determinant -= 2 * std::log(double{root[i][i]});
    longest_first([&](Index first, Index size) {
      if (whole || first > pivot) {
        scale_column(matrix, pivot, root, panel, first, size);
      } else {
        store_root(matrix, pivot, root, panel, first, size);
      }
    });
    longest_first([&](Index first, Index size) {
      if (whole || first > pivot) eliminate(matrix, pivot, panel, first, size);
    });
  }
  if (whole)
    longest_first([&](Index first, Index size) { negate_and_mirror(matrix, first, size); });
  return log_determinant;
}

}  // namespace

template <class T>
std::optional<double> invert_spd(View<T> matrix, Team& team) {
  return invert(matrix, true, team);
}

bool invert_to_root(View<double> matrix, Team& team) {
  return invert(matrix, false, team).has_value();
}

template std::optional<double> invert_spd(View<float>, Team&);
template std::optional<double> invert_spd(View<double>, Team&);

}  // namespace kertile
