#include <cstring>

#include "bindings/arrays.hpp"
#include "simd/dispatch.hpp"
#include "support/blas.hpp"

namespace kertile {

void bind_kernels(py::module_& module);
void bind_losses(py::module_& module);
void bind_ridge(py::module_& module);
void bind_selection(py::module_& module);
void bind_series(py::module_& module);

namespace {

// SciPy publishes its BLAS and LAPACK as capsules, each named by the routine's C signature.
void* find_in_scipy(const char* name) {
  py::dict routines = py::module_::import("scipy.linalg.cython_blas").attr("__pyx_capi__");
  if (!routines.contains(name)) {
    routines = py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__");
  }
  const py::capsule capsule = routines[name];
  if (std::strstr(capsule.name(), "char *, int *") == nullptr) {
    throw py::import_error("kertile needs a SciPy whose BLAS takes 32-bit integers, but " +
                           std::string(name) + " is " + capsule.name());
  }
  return capsule.get_pointer();
}

}  // namespace
}  // namespace kertile

PYBIND11_MODULE(_core, module) {
  using namespace kertile;
  load_blas(find_in_scipy);
  module.def("instruction_set", [] { return loops().name; });
  module.def("instruction_sets", instruction_sets);
  module.def("use_instruction_set", use_instruction_set, py::arg("name"));
  module.def(
      "set_checkpoint", [](py::function function) { checkpoint = function.release(); },
      py::arg("function"));
  bind_kernels(module);
  bind_losses(module);
  bind_ridge(module);
  bind_selection(module);
  bind_series(module);
}
