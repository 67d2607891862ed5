#include <tuple>

#include "bindings/arrays.hpp"
#include "ridge/closed_form.hpp"
#include "ridge/likelihood.hpp"
#include "ridge/neighbours.hpp"
#include "ridge/variance.hpp"

namespace kertile {
namespace {

using Numbers = ArrayOf<Index>;
using TermTuples = std::vector<std::tuple<std::string, Index, Index, Index, double, Index>>;

std::vector<Term> as_terms(const TermTuples& tuples) {
  std::vector<Term> terms;
  terms.reserve(tuples.size());
  for (const auto& [formula, first, count, label, amplitude, envelope] : tuples) {
    terms.push_back({formula, first, count, label, amplitude, envelope});
  }
  return terms;
}

View<const double> as_points(const Array& points) {
  const auto view = as_view(points, "points");
  require(view.rows > 0 && view.cols > 0, "points has the wrong shape");
  return view;
}

Observations observe(const Array& points, const Array& targets, const Array& noise) {
  const auto view = as_points(points);
  require(targets.size() == view.rows && noise.size() == view.rows,
          "targets and noise need a value for each point");
  return {view, targets.data(), noise.data()};
}

py::tuple likelihood(const Array& points, const Array& targets, const Array& noise,
                     const TermTuples& terms, const Numbers& bounds, const Array& emphasis,
                     int threads) {
  const Observations rows = observe(points, targets, noise);
  const Vector weights =
      as_vector(emphasis, "emphasis", emphasis.size() > 0 ? rows.points.rows : 0);
  const Indices edges = as_bounds(bounds, rows.points.rows);
  Array point_slopes({rows.points.rows, rows.points.cols});
  const View<double> out = as_output(point_slopes);
  const Likelihood found = run_released(threads, py::none(), [&](Team& team) {
    return block_likelihood(rows, weights, as_terms(terms), edges, out, team);
  });
  return py::make_tuple(found.value, point_slopes, as_array(found.amplitude_slopes),
                        as_array(found.target_slopes), as_array(found.noise_slopes));
}

py::tuple ridge(const Array& points, const Array& targets, const Array& noise,
                const TermTuples& terms, const Numbers& bounds, const Numbers& folds,
                const Array& probes, int threads) {
  const Observations rows = observe(points, targets, noise);
  const Indices edges = as_bounds(bounds, rows.points.rows);
  const Indices numbers = as_vector(folds, "folds", rows.points.rows);
  const auto probe_view = as_view(probes, "probes", rows.points.rows);
  const RidgeFit fit = run_released(threads, py::none(), [&](Team& team) {
    return fit_ridge(rows, as_terms(terms), edges, numbers, probe_view, team);
  });
  return py::make_tuple(as_array(fit.coef), as_array(fit.residual), as_array(fit.precision),
                        as_array(fit.explained));
}

Array variances(const Array& queries, const Numbers& neighbours, const Array& points,
                const Array& noise, const Array& scales, const TermTuples& terms, int threads) {
  const auto point_view = as_points(points);
  const auto query_view = as_view(queries, "queries", kAnySize, point_view.cols);
  require(neighbours.ndim() == 2 && neighbours.shape(0) == query_view.rows &&
              std::all_of(neighbours.data(), neighbours.data() + neighbours.size(),
                          [&](Index point) { return point < point_view.rows; }),
          "neighbours needs a row of points' numbers for each query");
  const Index count = neighbours.shape(1);
  const View<const Index> near{neighbours.data(), query_view.rows, count, count};
  const Vector noises = as_vector(noise, "noise", point_view.rows);
  const Vector factors = as_vector(scales, "scales", point_view.cols);
  Array found(query_view.rows);
  double* out = found.mutable_data();
  run_released(threads, py::none(), [&](Team& team) {
    local_variance(query_view, near, point_view, noises, factors, as_terms(terms), out, team);
  });
  return found;
}

Array covariances(const Array& queries, const Array& points, const TermTuples& terms) {
  const auto point_view = as_points(points);
  const auto query_view = as_view(queries, "queries", kAnySize, point_view.cols);
  Array values({query_view.rows, point_view.rows});
  const View<double> out = as_output(values);
  run_released(1, py::none(), [&](Team& team) {
    Covariance(point_view, as_terms(terms)).fill(query_view, out, team);
  });
  return values;
}

py::tuple expand_points(const Array& queries, const Numbers& query_folds, const Array& points,
                        const Numbers& point_folds, const Array& coef, const TermTuples& terms,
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
    expand_near(query_view, own, Covariance(point_view, as_terms(terms)), coefs, others, out, team);
  });
  return py::make_tuple(values, neighbours, distances);
}

}  // namespace

void bind_ridge(py::module_& module) {
  using namespace py::literals;
  module.def("likelihood", likelihood, "points"_a, "targets"_a, "noise"_a, "terms"_a, "bounds"_a,
             "emphasis"_a, "threads"_a);
  module.def("ridge", ridge, "points"_a, "targets"_a, "noise"_a, "terms"_a, "bounds"_a, "folds"_a,
             "probes"_a, "threads"_a);
  module.def("variances", variances, "queries"_a, "neighbours"_a, "points"_a, "noise"_a, "scales"_a,
             "terms"_a, "threads"_a);
  module.def("covariances", covariances, "queries"_a, "points"_a, "terms"_a);
  module.def("expand_near", expand_points, "queries"_a, "query_folds"_a, "points"_a,
             "point_folds"_a, "coef"_a, "terms"_a, "count"_a, "threads"_a);
}

}  // namespace kertile
