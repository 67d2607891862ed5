#include <tuple>

#include "bindings/arrays.hpp"
#include "series/kalman.hpp"

namespace kertile {
namespace {

using StateTuples = std::vector<std::tuple<double, double, double, Index>>;

Series as_series(const StateTuples& tuples, const Array& times, const Array& loadings,
                 const ArrayOf<Index>& moments, const Array& values, const Array& noise,
                 const ArrayOf<Index>& bounds) {
  std::vector<State> states;
  for (const auto& [rate, start, diffusion, feeds] : tuples) {
    require(
        feeds == kFeedsNone || (feeds >= 0 && feeds < length(states) &&
                                states[feeds].feeds == kFeedsNone && states[feeds].rate <= rate),
        "a state may feed only an earlier one, with no higher a rate, that feeds none");
    states.push_back({rate, start, diffusion, feeds});
  }
  const Index rows = moments.size();
  require(values.size() == rows && noise.size() == rows &&
              std::all_of(moments.data(), moments.data() + rows,
                          [&](Index moment) { return moment >= 0 && moment < times.size(); }),
          "each row needs a moment, a value and its noise");
  return {states,
          times.data(),
          as_view(loadings, "loadings", times.size(), length(states)),
          moments.data(),
          values.data(),
          noise.data(),
          as_bounds(bounds, rows)};
}

py::tuple smooth_series(const StateTuples& states, const Array& times, const Array& loadings,
                        const ArrayOf<Index>& moments, const Array& values, const Array& noise,
                        const ArrayOf<Index>& bounds, int threads) {
  const Series series = as_series(states, times, loadings, moments, values, noise, bounds);
  Array mean(values.size());
  Array variance(values.size());
  const Estimates out{mean.mutable_data(), variance.mutable_data()};
  const Evidence found =
      run_released(threads, py::none(), [&](Team& team) { return smooth(series, out, team); });
  return py::make_tuple(mean, variance, found.value, as_array(found.by_start),
                        as_array(found.by_diffusion));
}

py::tuple forecast_series(const StateTuples& states, const Array& times, const Array& loadings,
                          const ArrayOf<Index>& moments, const Array& values, const Array& noise,
                          const ArrayOf<Index>& bounds, const Array& beliefs, int threads) {
  const Series series = as_series(states, times, loadings, moments, values, noise, bounds);
  const Index size = length(states);
  const auto given = as_view(beliefs, "beliefs", bounds.size() - 1, 1 + size + size * size);
  Array ends({given.rows, given.cols}, given.data);
  Array mean(values.size());
  Array variance(values.size());
  const View<double> moved = as_output(ends);
  const Estimates out{mean.mutable_data(), variance.mutable_data()};
  run_released(threads, py::none(), [&](Team& team) { forecast(series, moved, out, team); });
  return py::make_tuple(mean, variance, ends);
}

}  // namespace

void bind_series(py::module_& module) {
  using namespace py::literals;
  module.def("smooth", smooth_series, "states"_a, "times"_a, "loadings"_a, "moments"_a, "values"_a,
             "noise"_a, "bounds"_a, "threads"_a);
  module.def("forecast", forecast_series, "states"_a, "times"_a, "loadings"_a, "moments"_a,
             "values"_a, "noise"_a, "bounds"_a, "beliefs"_a, "threads"_a);
}

}  // namespace kertile
