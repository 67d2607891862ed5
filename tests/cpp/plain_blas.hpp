// BLAS and LAPACK as plain loops, which the sanitizers can see into and any target can run.
// Matrices are column-major, and only the upper triangular forms exist.
#pragma once

#include <cmath>
#include <cstddef>
#include <map>
#include <string>

namespace plain_blas {

using Length = std::size_t;

template <class T>
T& at(T* matrix, const int* stride, std::ptrdiff_t row, std::ptrdiff_t col) {
  return matrix[col * *stride + row];
}

template <class T>
void gemm(const char* a_form, const char* b_form, const int* rows, const int* cols,
          const int* depth, const T* scale, const T* a, const int* a_stride, const T* b,
          const int* b_stride, const T* keep, T* c, const int* c_stride, Length /*a_form*/,
          Length /*b_form*/) {
  const bool plain_a = *a_form == 'N';
  const bool plain_b = *b_form == 'N';
  for (int j = 0; j < *cols; ++j) {
    for (int i = 0; i < *rows; ++i) {
      T sum = 0;
      for (int k = 0, end = *depth; k < end; ++k) {
        sum += (plain_a ? at(a, a_stride, i, k) : at(a, a_stride, k, i)) *
               (plain_b ? at(b, b_stride, k, j) : at(b, b_stride, j, k));
      }
      T& out = at(c, c_stride, i, j);
      out = *scale * sum + (*keep == 0 ? 0 : *keep * out);
    }
  }
}

template <class T>
void potrf(const char* /*half*/, const int* size, T* a, const int* stride, int* info,
           Length /*half*/) {
  *info = 0;
  for (int j = 0; j < *size && *info == 0; ++j) {
    for (int i = 0; i <= j; ++i) {
      T sum = at(a, stride, i, j);
      for (int k = 0; k < i; ++k) sum -= at(a, stride, k, i) * at(a, stride, k, j);
      if (i == j && !(sum > 0)) *info = j + 1;
      at(a, stride, i, j) = i == j ? std::sqrt(sum) : sum / at(a, stride, i, i);
    }
  }
}

template <class T>
void trtri(const char* /*half*/, const char* /*unit*/, const int* size, T* a, const int* stride,
           int* info, Length /*half*/, Length /*unit*/) {
  *info = 0;
  for (int j = 0; j < *size; ++j) {
    at(a, stride, j, j) = 1 / at(a, stride, j, j);
    for (int i = 0; i < j; ++i) {
      T sum = 0;
      for (int k = i; k < j; ++k) sum += at(a, stride, i, k) * at(a, stride, k, j);
      at(a, stride, i, j) = -sum * at(a, stride, j, j);
    }
  }
}

template <class T>
void* find_typed(const std::string& name) {
  const std::map<std::string, void*> routines = {{"gemm", reinterpret_cast<void*>(gemm<T>)},
                                                 {"potrf", reinterpret_cast<void*>(potrf<T>)},
                                                 {"trtri", reinterpret_cast<void*>(trtri<T>)}};
  return routines.at(name);
}

inline void* find(const char* name) {
  return name[0] == 's' ? find_typed<float>(name + 1) : find_typed<double>(name + 1);
}

}  // namespace plain_blas
