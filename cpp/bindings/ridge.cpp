#include <tuple>

#include "bindings/arrays.hpp"
#include "ridge/closed_form.hpp"
#include "ridge/likelihood.hpp"
#include "ridge/neighbours.hpp"

namespace kertile {
namespace {

using Numbers = ArrayOf<Index>;
using MixtureTuple = std::tuple<double, double, double, bool>;

Mixture as_mixture(const MixtureTuple& values) {
  const auto [smooth, rough, group, rounded] = values;
  return {{smooth, rough, group}, rounded};
}

View<const double> as_points(const Array& points) {
  const auto view = as_view(points, "points");
  require(view.rows > 0 && view.cols > 0 && view.cols % 2 == 0, "points has the wrong shape");
  return view;
}

Observations observe(const Array& points, const Array& targets, const Array& noise,
                     const Numbers& groups) {
  const auto view = as_points(points);
  require(targets.size() == view.rows && noise.size() == view.rows && groups.size() == view.rows,
          "targets, noise and groups need a value for each point");
  return {view, targets.data(), noise.data(), groups.data()};
}

py::tuple likelihood(const Array& points, const Array& targets, const Array& noise,
                     const Numbers& groups, const MixtureTuple& mixture, const Numbers& bounds,
                     int threads) {
  const Observations rows = observe(points, targets, noise, groups);
  const Indices edges = as_vector(bounds, "bounds");
  require(!edges.empty() && edges.front() == 0 && edges.back() == rows.points.rows &&
              std::is_sorted(edges.begin(), edges.end(), std::less_equal<>()),
          "bounds must rise from 0 to the number of points");
  Array point_slopes({rows.points.rows, rows.points.cols});
  const View<double> out = as_output(point_slopes);
  const Likelihood found = run_released(threads, py::none(), [&](Team& team) {
    return block_likelihood(rows, as_mixture(mixture), edges, out, team);
  });
  const auto [smooth, rough, group] = found.amplitude_slopes;
  return py::make_tuple(found.value, point_slopes, as_array(Vector{smooth, rough, group}),
                        as_array(found.coef), as_array(found.precision));
}

py::tuple ridge(const Array& points, const Array& targets, const Array& noise,
                const Numbers& groups, const MixtureTuple& mixture, const Numbers& folds,
                int threads) {
  const Observations rows = observe(points, targets, noise, groups);
  const Indices numbers = as_vector(folds, "folds", rows.points.rows);
  const RidgeFit fit = run_released(threads, py::none(), [&](Team& team) {
    return fit_ridge(rows, as_mixture(mixture), numbers, team);
  });
  return py::make_tuple(as_array(fit.coef), as_array(fit.residual));
}

Array covariances(const Array& queries, const Array& points, const MixtureTuple& mixture) {
  const auto point_view = as_points(points);
  const auto query_view = as_view(queries, "queries", kAnySize, point_view.cols);
  Array values({query_view.rows, point_view.rows});
  const View<double> out = as_output(values);
  run_released(1, py::none(), [&](Team& team) {
    Covariance(point_view, as_mixture(mixture)).fill(query_view, out, team);
  });
  return values;
}

py::tuple expand_points(const Array& queries, const Numbers& query_folds, const Array& points,
                        const Numbers& point_folds, const Array& coef, const MixtureTuple& mixture,
                        Index count, int threads) {
  const auto point_view = as_points(points);
  const auto query_view = as_view(queries, "queries", kAnySize, point_view.cols);
  const Index rows = query_view.rows;
  const Indices own = as_vector(query_folds, "query_folds", rows);
  const Indices others = as_vector(point_folds, "point_folds", point_view.rows);
  const Vector coefs = as_vector(coef, "coef", point_view.rows);
  Array values(rows);
  Numbers neighbours({rows, count});
  Array distances({rows, count});
  const Expansion out{
      values.mutable_data(), {neighbours.mutable_data(), rows, count, count}, as_output(distances)};
  run_released(threads, py::none(), [&](Team& team) {
    expand_near(query_view, own, Covariance(point_view, as_mixture(mixture)), coefs, others, out,
                team);
  });
  return py::make_tuple(values, neighbours, distances);
}

}  // namespace

void bind_ridge(py::module_& module) {
  using namespace py::literals;
  module.def("likelihood", likelihood, "points"_a, "targets"_a, "noise"_a, "groups"_a, "mixture"_a,
             "bounds"_a, "threads"_a);
  module.def("ridge", ridge, "points"_a, "targets"_a, "noise"_a, "groups"_a, "mixture"_a, "folds"_a,
             "threads"_a);
  module.def("covariances", covariances, "queries"_a, "points"_a, "mixture"_a);
  module.def("expand_near", expand_points, "queries"_a, "query_folds"_a, "points"_a,
             "point_folds"_a, "coef"_a, "mixture"_a, "count"_a, "threads"_a);
}

}  // namespace kertile
