// What all bindings share: checked views of arrays, and running without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>
#include <string>

#include "support/team.hpp"

namespace kertile {

namespace py = pybind11;

// pybind11 copies whatever is not contiguous, of this type and aligned (NPY_ARRAY_ALIGNED).
constexpr int kAligned = 0x100;
template <class T>
using ArrayOf = py::array_t<T, py::array::c_style | py::array::forcecast | kAligned>;
using Array = ArrayOf<double>;

constexpr Index kAnySize = -1;

inline void require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

inline View<const double> as_view(const Array& array, const std::string& name,
                                  Index rows = kAnySize, Index cols = kAnySize) {
  require(array.ndim() == 2 && (rows == kAnySize || array.shape(0) == rows) &&
              (cols == kAnySize || array.shape(1) == cols),
          name + " has the wrong shape");
  return {array.data(), array.shape(0), array.shape(1), array.shape(1)};
}

inline View<double> as_output(Array& array) {
  return {array.mutable_data(), array.shape(0), array.shape(1), array.shape(1)};
}

template <class T>
std::vector<T> as_vector(const ArrayOf<T>& array, const std::string& name, Index size = kAnySize) {
  require(array.ndim() == 1 && (size == kAnySize || array.shape(0) == size),
          name + " has the wrong shape");
  return {array.data(), array.data() + array.shape(0)};
}

template <class T>
ArrayOf<T> as_array(const std::vector<T>& values) {
  return ArrayOf<T>(length(values), values.data());
}

// Returns work(team), run without the GIL. Ctrl-C cancels it, and `progress`, unless it is None,
// is called now and then with the count that the work has reported.
template <class Work>
auto run_released(int threads, const py::object& progress, const Work& work) {
  const py::gil_scoped_release released;
  Team team(threads, [&](Index done) {
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!progress.is_none()) progress(done);
  });
  return work(team);
}

}  // namespace kertile
