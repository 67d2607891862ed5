// A large matrix times a few columns. BLAS would first copy the matrix into its own layout, which
// for so few columns takes as long as the product.
#pragma once

#include "simd/vector.hpp"

namespace kertile {
namespace {

// The sums, one vector of each row and one of a column must fit in the registers.
constexpr int kProductRows = kVectorBytes == 64 ? 6 : 3;
constexpr int kProductColumns = 4;

template <class T>
struct ProductStrip {
  const T* rows[kProductRows];
  const T* upcoming;  // A row of the next strip, fetched from memory meanwhile.
  Index height;
  Index depth;
};

template <class T, int Columns>
void add_product_block(const ProductStrip<T>& strip, View<const T> columns, View<T> out) {
  if constexpr (Columns > 1) {
    if (columns.rows < Columns) return add_product_block<T, Columns - 1>(strip, columns, out);
  }
  Vec<T> sums[kProductRows][Columns] = {};
  for (Index k = 0; k < strip.depth; k += kLanes<T>) {
    Vec<T> values[kProductRows];
    for (int i = 0; i < kProductRows; ++i) values[i] = load(strip.rows[i] + k);
    __builtin_prefetch(strip.upcoming + k, 0, 2);
    for (int c = 0; c < Columns; ++c) {
      const Vec<T> column = load(columns.data + c * columns.stride + k);
      for (int i = 0; i < kProductRows; ++i) sums[i][c] += values[i] * column;
    }
  }
#pragma GCC unroll 8
  for (int c = 0; c < Columns; ++c) {
#pragma GCC unroll 8
    for (int i = 0; i < kProductRows; ++i) {
      const T sum = lane_sum<T>(sums[i][c]);
      if (i < strip.height) out.data[c * out.stride + i] += sum;
    }
  }
}

template <class T>
void add_products(View<const T> matrix, const Index* rows, View<const T> columns, View<T> out) {
  constexpr Index kDepth = 4096 / sizeof(T);
  const auto row_at = [&](Index i) {
    const Index within = least(i, out.cols - 1);
    return matrix.data + (rows != nullptr ? rows[within] : within) * matrix.stride;
  };
  const Index groups = (columns.rows + kProductColumns - 1) / kProductColumns;
  for (Index start = 0; start < matrix.cols; start += kDepth) {
    for (Index first = 0; first < out.cols; first += kProductRows) {
      ProductStrip<T> strip{{}, {}, out.cols - first, least(kDepth, matrix.cols - start)};
      for (int i = 0; i < kProductRows; ++i) strip.rows[i] = row_at(first + i) + start;
      for (Index group = 0, c = 0; group < groups; ++group) {
        const Index count = (columns.rows - c) / (groups - group);
        strip.upcoming = row_at(first + kProductRows + group % kProductRows) + start;
        add_product_block<T, kProductColumns>(
            strip, {columns.data + c * columns.stride + start, count, strip.depth, columns.stride},
            {out.data + c * out.stride + first, count, strip.height, out.stride});
        c += count;
      }
    }
  }
}

template <class T>
void add_row(double* sum, double factor, const T* row, Index size) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) sum[i] += factor * row[i];
}

}  // namespace
}  // namespace kertile
