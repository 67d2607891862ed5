#include "series/kalman.hpp"

#include <cmath>
#include <numeric>

#include "simd/dispatch.hpp"

namespace kertile {
namespace {

// A task takes this many series, and looks for a cancellation after this many rows.
constexpr Index kSeriesInTask = 4;
constexpr Index kRowsToCheck = 4096;

double dot(const double* a, const double* b, Index size) {
  return std::transform_reduce(a, a + size, b, 0.0);
}

// out = matrix × vector, for a symmetric matrix.
void multiply(View<const double> matrix, const double* vector, double* out) {
  const auto add_row = typed_loops<double>().add_row;
  std::fill_n(out, matrix.cols, 0.0);
  for (Index i = 0; i < matrix.rows; ++i) {
    if (vector[i] != 0) add_row(out, vector[i], matrix[i], matrix.cols);
  }
}

// matrix += factor × a bᵀ
void add_outer(View<double> matrix, double factor, const double* a, const double* b) {
  const auto add_row = typed_loops<double>().add_row;
  for (Index i = 0; i < matrix.rows; ++i) add_row(matrix[i], factor * a[i], b, matrix.cols);
}

// The law of the states at one time, in a row of `beliefs`.
class Belief {
 public:
  Belief(double* row, Index size)
      : time_(row), mean_(row + 1), covariance_{row + 1 + size, size, size, size} {}

  double time() const { return *time_; }

  void reset(const std::vector<State>& states) {
    std::fill(time_, covariance_[size()], 0.0);
    for (Index j = 0; j < size(); ++j) covariance_[j][j] = states[j].start;
  }

  void advance(double time, Transition& transition) {
    if (time <= *time_) return;
    transition.span(time - *time_);
    transition.forward(mean_);
    transition.forward(covariance_);
    *time_ = time;
  }

  // Estimates a weighted sum of the states. `shared` receives its covariance with each.
  void estimate(const double* weights, double* shared, double& mean, double& variance) const {
    multiply(covariance_, weights, shared);
    mean = dot(weights, mean_, size());
    variance = std::max(dot(weights, shared, size()), 0.0);
  }

  void observe(const double* shared, double surprise, double variance) {
    typed_loops<double>().add_row(mean_, surprise / variance, shared, size());
    add_outer(covariance_, -1 / variance, shared, shared);
  }

 private:
  Index size() const { return covariance_.rows; }

  double* time_;
  double* mean_;
  View<double> covariance_;
};

void filter_rows(const Series& series, Index first, View<double> shared, const Estimates& out,
                 Transition& transition, Team& team) {
  const Index size = shared.cols;
  Vector memory(1 + size + size * size);
  Belief belief(memory.data(), size);
  belief.reset(series.states);
  for (Index i = first; i < first + shared.rows; ++i) {
    if (i % kRowsToCheck == 0) team.check();
    const Index moment = series.moments[i];
    belief.advance(series.times[moment], transition);
    belief.estimate(series.loadings[moment], shared[i - first], out.mean[i], out.variance[i]);
    if (std::isinf(series.noise[i])) continue;
    belief.observe(shared[i - first], series.values[i] - out.mean[i],
                   out.variance[i] + series.noise[i]);
  }
}

// Goes back over the filtered rows. `slope` and `curvature` are those of the later rows' log
// likelihood, with respect to the states' mean.
void smooth_rows(const Series& series, Index first, View<const double> shared, const Estimates& out,
                 Transition& transition, Evidence& evidence, Team& team) {
  const Index size = shared.cols;
  const auto add_row = typed_loops<double>().add_row;
  Vector slope(size);
  Vector pulled(size);
  Matrix<double> curvature(size, size);
  for (Index i = first + shared.rows - 1; i >= first; --i) {
    if (i % kRowsToCheck == 0) team.check();
    const double* weights = series.loadings[series.moments[i]];
    multiply(curvature.view(), shared[i - first], pulled.data());
    const double shift = dot(shared[i - first], slope.data(), size);
    const double gain = dot(shared[i - first], pulled.data(), size);
    if (std::isinf(series.noise[i])) {
      out.mean[i] += shift;
      out.variance[i] = std::max(out.variance[i] - gain, 0.0);
    } else {
      const double surprise = series.values[i] - out.mean[i];
      const double variance = out.variance[i] + series.noise[i];
      const double coef = (surprise - shift) / variance;
      const double precision = (1 + gain / variance) / variance;
      evidence.value += (std::log(variance) + surprise * surprise / variance) / 2;
      out.mean[i] = series.values[i] - coef / precision;
      out.variance[i] = std::max(1 / precision - series.noise[i], 0.0);
      add_row(slope.data(), coef, weights, size);
      add_row(pulled.data(), -precision * variance / 2, weights, size);
      add_outer(curvature.view(), -1 / variance, weights, pulled.data());
      add_outer(curvature.view(), -1 / variance, pulled.data(), weights);
    }
    const double before = i > first ? series.times[series.moments[i - 1]] : 0;
    if (series.times[series.moments[i]] <= before) continue;
    transition.span(series.times[series.moments[i]] - before);
    transition.add_slopes(curvature.view(), slope.data(), evidence.by_diffusion.data());
    transition.backward(slope.data());
    transition.backward(curvature.view());
  }
  for (Index j = 0; j < size; ++j)
    evidence.by_start[j] += (curvature[j][j] - slope[j] * slope[j]) / 2;
}

}  // namespace

Evidence smooth(const Series& series, const Estimates& out, Team& team) {
  const Index size = length(series.states);
  const Index count = length(series.bounds) - 1;
  Evidence total{0, Vector(size), Vector(size)};
  std::vector<Evidence> parts(blocks_of(count, kSeriesInTask), total);
  team.run_blocks(count, kSeriesInTask, [&](Index from, Index taken) {
    Transition transition(series.states);
    Matrix<double> shared;
    for (Index s = from; s < from + taken; ++s) {
      const Index first = series.bounds[s];
      shared.reshape(series.bounds[s + 1] - first, size);
      filter_rows(series, first, shared.view(), out, transition, team);
      smooth_rows(series, first, shared.view(), out, transition, parts[from / kSeriesInTask], team);
    }
  });
  for (const Evidence& part : parts) {
    total.value += part.value;
    typed_loops<double>().add_row(total.by_start.data(), 1, part.by_start.data(), size);
    typed_loops<double>().add_row(total.by_diffusion.data(), 1, part.by_diffusion.data(), size);
  }
  return total;
}

void forecast(const Series& series, View<double> beliefs, const Estimates& out, Team& team) {
  const Index size = length(series.states);
  team.run_blocks(beliefs.rows, kSeriesInTask, [&](Index from, Index taken) {
    Transition transition(series.states);
    Transition ahead(series.states);
    Vector weights(size);
    Vector shared(size);
    for (Index s = from; s < from + taken; ++s) {
      Belief belief(beliefs[s], size);
      if (belief.time() == 0) belief.reset(series.states);
      for (Index i = series.bounds[s]; i < series.bounds[s + 1]; ++i) {
        if (i % kRowsToCheck == 0) team.check();
        const double time = series.times[series.moments[i]];
        const bool asks = std::isinf(series.noise[i]);
        if (!asks) belief.advance(time, transition);
        ahead.span(std::max(time - belief.time(), 0.0));
        std::copy_n(series.loadings[series.moments[i]], size, weights.data());
        const double added = ahead.variance(weights.data());
        ahead.backward(weights.data());
        belief.estimate(weights.data(), shared.data(), out.mean[i], out.variance[i]);
        out.variance[i] += added;
        if (asks) continue;
        belief.observe(shared.data(), series.values[i] - out.mean[i],
                       out.variance[i] + series.noise[i]);
      }
    }
  });
}

}  // namespace kertile
