#include "support/blas.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>

namespace kertile {
namespace {

// Fortran takes the length of each character argument last. C wrappers ignore them.
template <class T>
struct Routines {
  void (*gemm)(const char*, const char*, const int*, const int*, const int*, const T*, const T*,
               const int*, const T*, const int*, const T*, T*, const int*, std::size_t,
               std::size_t);
  void (*potrf)(const char*, const int*, T*, const int*, int*, std::size_t);
  void (*trtri)(const char*, const char*, const int*, T*, const int*, int*, std::size_t,
                std::size_t);
};

template <class T>
Routines<T> routines;

template <class T>
void load(const std::string& prefix, const std::function<void*(const char*)>& find) {
  const auto fill = [&](auto*& routine, const char* name) {
    routine = reinterpret_cast<decltype(+routine)>(find((prefix + name).c_str()));
  };
  fill(routines<T>.gemm, "gemm");
  fill(routines<T>.potrf, "potrf");
  fill(routines<T>.trtri, "trtri");
}

int narrow(Index size) { return static_cast<int>(size); }

}  // namespace

void load_blas(const std::function<void*(const char*)>& find) {
  load<float>("s", find);
  load<double>("d", find);
}

// Fortran sees the transpose of each row-major matrix, so the factors change places.
template <class T>
void Blas<T>::gemm(T scale, View<const T> a, Form a_form, View<const T> b, Form b_form, T keep,
                   View<T> c) {
  if (c.rows == 0 || c.cols == 0) return;
  const int rows = narrow(c.rows);
  const int cols = narrow(c.cols);
  const int depth = narrow(a_form == Form::kPlain ? a.cols : a.rows);
  const int a_stride = narrow(std::max<Index>(a.stride, 1));
  const int b_stride = narrow(std::max<Index>(b.stride, 1));
  const int c_stride = narrow(c.stride);
  const char a_code = static_cast<char>(a_form);
  const char b_code = static_cast<char>(b_form);
  routines<T>.gemm(&b_code, &a_code, &cols, &rows, &depth, &scale, b.data, &b_stride, a.data,
                   &a_stride, &keep, c.data, &c_stride, 1, 1);
}

template <class T>
bool Blas<T>::inverse_cholesky(View<T> a) {
  const int size = narrow(a.rows);
  const int stride = narrow(a.stride);
  int info = 0;
  routines<T>.potrf("U", &size, a.data, &stride, &info, 1);
  if (info == 0) routines<T>.trtri("U", "N", &size, a.data, &stride, &info, 1, 1);
  for (Index i = 0; i < a.rows; ++i) std::fill(a[i] + i + 1, a[i] + a.cols, T{0});
  return info == 0 && std::isfinite(a[a.rows - 1][a.rows - 1]);
}

template struct Blas<float>;
template struct Blas<double>;

}  // namespace kertile
