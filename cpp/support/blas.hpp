// The few BLAS and LAPACK routines that the core uses, on row-major views. The host program
// supplies them, and holds its BLAS at one thread while the core runs.
#pragma once

#include <functional>

#include "support/view.hpp"

namespace kertile {

// `find` maps a name such as "dgemm" to the Fortran routine, with 32-bit integers.
void load_blas(const std::function<void*(const char*)>& find);

enum class Form : char { kPlain = 'N', kTransposed = 'T' };

template <class T>
struct Blas {
  // c = scale * a * b + keep * c, with a and b taken in the given forms.
  static void gemm(T scale, View<const T> a, Form a_form, View<const T> b, Form b_form, T keep,
                   View<T> c);

  // Replaces a symmetric matrix, given by its lower triangle, with the inverse of its lower
  // Cholesky factor. False if it is not positive definite.
  static bool inverse_cholesky(View<T> a);
};

}  // namespace kertile
