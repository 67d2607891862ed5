#include "bindings/arrays.hpp"
#include "kernels/gram.hpp"

namespace kertile {
namespace {

Array expand(const Array& queries, const Array& points, const Array& coefs,
             const std::string& kernel, double width, int threads) {
  const auto point_view = as_view(points, "points");
  const auto query_view = as_view(queries, "queries", kAnySize, point_view.cols);
  const auto coef_view = as_view(coefs, "coefs", kAnySize, point_view.rows);
  Array values({coef_view.rows, query_view.rows});
  const View<double> out = as_output(values);
  run_released(threads, py::none(), [&](Team& team) {
    Matrix<double> padded_coefs;
    padded_coefs.reshape(coef_view.rows, coef_view.cols);
    copy(coef_view, padded_coefs.view());
    Gram(point_view, kernel, width).expand(query_view, padded_coefs.view(), out, team);
  });
  return values;
}

}  // namespace

void bind_kernels(py::module_& module) {
  module.def("kernel_names", kernel_names);
  module.def("expand", expand, py::arg("queries"), py::arg("points"), py::arg("coefs"),
             py::kw_only(), py::arg("kernel"), py::arg("width"), py::arg("threads"));
}

}  // namespace kertile
