// What all bindings share: checked views of arrays, and running without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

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

inline Indices as_bounds(const ArrayOf<Index>& bounds, Index rows) {
  Indices edges = as_vector(bounds, "bounds");
  require(!edges.empty() && edges.front() == 0 && edges.back() == rows &&
              std::adjacent_find(edges.begin(), edges.end(), std::greater_equal<>()) == edges.end(),
          "bounds must rise from 0 to the number of points");
  return edges;
}

template <class T>
ArrayOf<T> as_array(const std::vector<T>& values) {
  return ArrayOf<T>(length(values), values.data());
}

// A Python function that raises if the calling thread should stop its work. It is never freed.
inline py::handle checkpoint;

// Python ends a daemon thread that wants the GIL during shutdown by unwinding its stack, which
// aborts the process at a destructor or at Team's `catch (...)`. Here such a thread sleeps until
// the process ends instead, as it does by itself from Python 3.14 on.
template <class Call>
void enter_python(const Call& call) {
  try {
    call();
  } catch (const std::exception&) {
    throw;
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil() { take(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  template <class Call>
  void with_gil(const Call& call) {
    take();
    try {
      enter_python(call);
    } catch (...) {
      PyEval_SaveThread();
      throw;
    }
    PyEval_SaveThread();
  }

 private:
  void take() {
    enter_python([&] { PyEval_RestoreThread(thread_); });
  }

  PyThreadState* thread_ = PyEval_SaveThread();
};

inline void raise_if_stopped() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  if (checkpoint) checkpoint();
}

// Returns work(team), run without the GIL. Ctrl-C or the checkpoint cancels it, and `progress`,
// unless it is None, is called now and then with the count that the work has reported.
template <class Work>
auto run_released(int threads, const py::object& progress, const Work& work) {
  enter_python(raise_if_stopped);
  ReleasedGil released;
  Team team(threads, [&](Index done) {
    released.with_gil([&] {
      raise_if_stopped();
      if (!progress.is_none()) progress(done);
    });
  });
  return work(team);
}

}  // namespace kertile
