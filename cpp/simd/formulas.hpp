// The kernels. Each is a function of s = Σ |difference / width|^kPower over the features, and is
// 1 at s = 0, which the solvers rely on.
#pragma once

#include "simd/vector.hpp"

namespace kertile {
namespace {

struct Gaussian {
  static constexpr const char* kName = "gaussian";
  static constexpr int kPower = 2;
  template <class T>
  static Doubles value(Doubles s) {
    return decay<T>(s);
  }
};

struct Laplace {
  static constexpr const char* kName = "laplace";
  static constexpr int kPower = 2;
  template <class T>
  static Doubles value(Doubles s) {
    return decay<T>(square_root(s));
  }
};

// Of smoothness 3/2.
struct Matern {
  static constexpr const char* kName = "matern";
  static constexpr int kPower = 2;
  template <class T>
  static Doubles value(Doubles s) {
    const Doubles distance = square_root(3.0 * least(s, broadcast(1e4)));  // Never ∞ × 0.
    return (1.0 + distance) * decay<T>(distance);
  }
};

struct Manhattan {
  static constexpr const char* kName = "manhattan";
  static constexpr int kPower = 1;
  template <class T>
  static Doubles value(Doubles s) {
    return decay<T>(s);
  }
};

template <class... Formula>
struct FormulaList {};

using Formulas = FormulaList<Gaussian, Laplace, Matern, Manhattan>;

}  // namespace
}  // namespace kertile
