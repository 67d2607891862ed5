#include <cmath>
#include <tuple>

#include "bindings/arrays.hpp"
#include "losses/registry.hpp"
#include "selection/search.hpp"

namespace kertile {
namespace {

using SplitTuple = std::tuple<ArrayOf<Index>, ArrayOf<Index>, double, double>;

// A Task, with the array that it views.
struct BoundTask {
  Array points;
  Vector levels;
  Task task;
  int threads;
};

Vector positive(const Array& array, const std::string& name, Index size = kAnySize) {
  Vector values = as_vector(array, name, size);
  const auto is_valid = [](double value) { return value > 0 && std::isfinite(value); };
  require(std::all_of(values.begin(), values.end(), is_valid),
          name + " must be positive and finite");
  return values;
}

BoundTask make_task(const Array& points, const Array& targets, const Array& weights,
                    const std::string& loss, const Array& levels, double tube,
                    const std::string& kernel, bool fit_intercept, double tol, double atol,
                    Index max_iter, const std::string& solver, double cache_bytes, int threads) {
  BoundTask bound{points, as_vector(levels, "levels"), {}, threads};
  Task& task = bound.task;
  task.points = as_view(bound.points, "points");
  require(points.size() > 0 && levels.size() > 0, "points and levels must not be empty");
  const auto is_finite = [](double value) { return std::isfinite(value); };
  require(std::all_of(points.data(), points.data() + points.size(), is_finite),
          "points must be finite");
  require(std::is_sorted(bound.levels.begin(), bound.levels.end()), "levels must be sorted");
  require(solver == "auto" || solver == "smo" || solver == "sweep", "unknown solver");
  require(tol >= 0 && atol >= 0 && cache_bytes >= 0,
          "tol, atol and cache_bytes must be at least 0");
  task.targets = as_vector(targets, "targets", task.points.rows);
  task.weights = positive(weights, "weights", task.points.rows);
  task.kernel = kernel;
  for (const double level : bound.levels) task.losses.push_back(make_loss(loss, level, tube));
  task.fit_intercept = fit_intercept;
  task.accuracy = {tol, atol, max_iter};
  task.solver = {solver != "smo", solver != "sweep", cache_bytes};
  return bound;
}

template <class Records, class Field>
auto column(const Records& records, const Field& field) {
  using Value = std::decay_t<decltype(std::invoke(field, records[0]))>;
  ArrayOf<Value> values(length(records));
  for (Index i = 0; i < length(records); ++i) values.mutable_at(i) = std::invoke(field, records[i]);
  return values;
}

py::dict as_dict(const SolverCounts& counts) {
  using namespace py::literals;
  return py::dict("smo_steps"_a = counts.smo_steps, "sweep_iterations"_a = counts.sweep_iterations,
                  "factors"_a = counts.factors, "rows_read"_a = counts.rows_read,
                  "rows_computed"_a = counts.rows_computed);
}

py::dict select_points(const BoundTask& bound, const std::vector<SplitTuple>& tuples,
                       const Array& lams, const Array& widths, const py::object& progress) {
  using namespace py::literals;
  std::vector<Split> splits;
  splits.reserve(tuples.size());
  for (const auto& [train, validation, low, high] : tuples) {
    splits.push_back({as_vector(train, "train"), as_vector(validation, "validation"), low, high});
  }
  const Vector lam_axis = positive(lams, "lams");
  const Vector width_axis = positive(widths, "widths");
  const Selection found = run_released(bound.threads, progress, [&](Team& team) {
    return select(bound.task, bound.levels, splits, lam_axis, width_axis, team);
  });
  const auto& scores = found.scores;
  const py::dict results(
      "level"_a = column(scores, [&](const Score& score) { return bound.levels[score.level]; }),
      "lam"_a = column(scores, [](const Score& score) { return score.point.lam; }),
      "width"_a = column(scores, [](const Score& score) { return score.point.width; }),
      "mean_loss"_a = column(scores, &Score::mean_loss),
      "std_loss"_a = column(scores, &Score::std_loss),
      "duality_gap"_a = column(scores, &Score::gap));
  return py::dict("lam"_a = column(found.chosen, &GridPoint::lam),
                  "width"_a = column(found.chosen, &GridPoint::width), "results"_a = results,
                  "converged"_a = column(scores, &Score::converged),
                  "counts"_a = as_dict(found.counts));
}

py::dict fit_points(const BoundTask& bound, const Array& lams, const Array& widths,
                    const py::object& progress) {
  using namespace py::literals;
  const Index count = length(bound.levels);
  const Vector lam_values = positive(lams, "lams", count);
  const Vector width_values = positive(widths, "widths", count);
  std::vector<GridPoint> chosen(count);
  for (Index i = 0; i < count; ++i) chosen[i] = {lam_values[i], width_values[i]};
  const FinalFit fit = run_released(
      bound.threads, progress, [&](Team& team) { return fit_levels(bound.task, chosen, team); });
  Array coefs({count, bound.task.points.rows});
  for (Index i = 0; i < count; ++i) {
    std::copy(fit.models[i].coef.begin(), fit.models[i].coef.end(), as_output(coefs)[i]);
  }
  return py::dict("coef"_a = coefs, "intercept"_a = column(fit.models, &LevelModel::intercept),
                  "duality_gap"_a = column(fit.models, &LevelModel::gap),
                  "n_iter"_a = column(fit.models, &LevelModel::iterations),
                  "converged"_a = column(fit.models, &LevelModel::converged),
                  "counts"_a = as_dict(fit.counts));
}

}  // namespace

void bind_selection(py::module_& module) {
  using namespace py::literals;
  py::class_<BoundTask>(module, "Task")
      .def(py::init(&make_task), "points"_a, "targets"_a, "weights"_a, py::kw_only(), "loss"_a,
           "levels"_a, "tube"_a = 0.0, "kernel"_a = "gaussian", "fit_intercept"_a = true,
           "tol"_a = 1e-3, "atol"_a = 0.0, "max_iter"_a = 0, "solver"_a = "auto",
           "cache_bytes"_a = SolverSettings().cache_bytes, "threads"_a = 1)
      .def("select", select_points, "splits"_a, "lams"_a, "widths"_a, "progress"_a = py::none())
      .def("fit", fit_points, "lams"_a, "widths"_a, "progress"_a = py::none());
}

}  // namespace kertile
