#pragma once

#include <cstdint>

namespace kertile {

using Index = std::int64_t;

// Rows are padded to a multiple of this many elements, so that no hot loop has a remainder.
constexpr Index kPadding = 16;

// A row-major window on memory that someone else owns. Code in simd/ may read the fields but
// must not call the methods: see simd/loops.cpp.
template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  T* operator[](Index row) const { return data + row * stride; }
  View block(Index row, Index col, Index height, Index width) const {
    return {data + row * stride + col, height, width, stride};
  }
  View slice(Index row, Index height) const { return block(row, 0, height, cols); }
  operator View<const T>() const { return {data, rows, cols, stride}; }
};

}  // namespace kertile
