#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "support/view.hpp"

namespace kertile {

using Vector = std::vector<double>;
using Indices = std::vector<Index>;

template <class Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

constexpr Index blocks_of(Index count, Index block) { return (count + block - 1) / block; }
constexpr Index padded(Index count) { return blocks_of(count, kPadding) * kPadding; }

// Memory aligned to a cache line, to be freed with `release`. Throws std::bad_alloc.
void* allocate(std::size_t bytes);
void release(void* memory);

// A row-major matrix whose rows are aligned, and padded with zeros.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  // All zeros.
  Matrix(Index rows, Index cols) {
    reshape(rows, cols);
    std::fill_n(memory_.get(), rows * stride_, T{0});
  }

  // Reuses the memory if it is large enough. Only the padding has a defined value afterwards.
  void reshape(Index rows, Index cols) {
    // A stride of a power of two would map a whole column to the same cache set.
    const Index stride = padded(cols) + (padded(cols) % 256 == 0 ? kPadding : 0);
    if (rows * stride > capacity_) {
      *this = Matrix();
      memory_.reset(static_cast<T*>(allocate(sizeof(T) * rows * stride)));
      capacity_ = rows * stride;
    } else if (rows <= rows_ && cols == cols_) {
      rows_ = rows;
      return;
    }
    rows_ = rows;
    cols_ = cols;
    stride_ = stride;
    for (Index i = 0; i < rows; ++i) std::fill((*this)[i] + cols, (*this)[i] + stride, T{0});
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  double bytes() const { return static_cast<double>(capacity_) * sizeof(T); }
  T* operator[](Index row) { return memory_.get() + row * stride_; }
  const T* operator[](Index row) const { return memory_.get() + row * stride_; }
  View<T> view() { return {memory_.get(), rows_, cols_, stride_}; }
  View<const T> view() const { return {memory_.get(), rows_, cols_, stride_}; }

 private:
  struct Release {
    void operator()(T* memory) const { release(memory); }
  };
  std::unique_ptr<T, Release> memory_;
  Index capacity_ = 0;
  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
};

template <class From, class To>
void copy(View<From> from, View<To> to) {
  for (Index i = 0; i < from.rows; ++i) std::copy_n(from[i], from.cols, to[i]);
}

template <class From, class To>
void transpose(View<From> from, View<To> to) {
  for (Index first = 0; first < from.rows; first += kPadding) {
    const Index last = std::min(first + kPadding, from.rows);
    for (Index j = 0; j < from.cols; ++j) {
      for (Index i = first; i < last; ++i) to[j][i] = from[i][j];
    }
  }
}

}  // namespace kertile
