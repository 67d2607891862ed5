#include "bindings/arrays.hpp"
#include "losses/registry.hpp"
#include "losses/sample.hpp"

namespace kertile {
namespace {

// Each row of `values` is a sample. A level with a window gets the mean of the quantiles that near.
Array sample_levels(const Array& values, const Array& weights, const std::string& loss,
                    const Array& levels, const Array& windows, int threads) {
  const auto samples = as_view(values, "values");
  const auto shares = as_view(weights, "weights", samples.rows, samples.cols);
  const Vector wanted = as_vector(levels, "levels");
  const Vector reaches = as_vector(windows, "windows", length(wanted));
  std::vector<Loss> losses;
  losses.reserve(wanted.size());
  for (const double level : wanted) losses.push_back(make_loss(loss, level));
  Array found({samples.rows, length(wanted)});
  const View<double> out = as_output(found);
  run_released(threads, py::none(), [&](Team& team) {
    team.run_blocks(samples.rows, 512, [&](Index first, Index count) {
      for (Index row = first; row < first + count; ++row) {
        const Sample sample(samples[row], shares[row], samples.cols);
        for (Index k = 0; k < out.cols; ++k) {
          out[row][k] = reaches[k] > 0
                            ? sample.mean_quantile(wanted[k] - reaches[k], wanted[k] + reaches[k])
                            : sample.best_constant(losses[k]);
        }
      }
    });
  });
  return found;
}

std::pair<double, double> median_and_scale(const Array& values, const Array& weights) {
  const Vector sample = as_vector(values, "values");
  const Vector shares = as_vector(weights, "weights", length(sample));
  const Spread spread =
      run_released(1, py::none(), [&](Team& /*team*/) { return robust_spread(sample, shares); });
  return {spread.median, spread.scale};
}

}  // namespace

void bind_losses(py::module_& module) {
  using namespace py::literals;
  module.def("sample_levels", sample_levels, "values"_a, "weights"_a, "loss"_a, "levels"_a,
             "windows"_a, "threads"_a);
  module.def("median_and_scale", median_and_scale, "values"_a, "weights"_a);
}

}  // namespace kertile
