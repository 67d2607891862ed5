// Checks the core without Python, for the sanitizers and for processors that are only emulated.
#include <cmath>
#include <iostream>
#include <random>
#include <stdexcept>

#include "losses/registry.hpp"
#include "losses/sample.hpp"
#include "plain_blas.hpp"
#include "selection/search.hpp"
#include "support/blas.hpp"
#include "support/inverse.hpp"

namespace kertile {
namespace {

constexpr int kThreads = 3;
constexpr double kWidth = 1.5;

void expect(bool condition, const std::string& claim) {
  if (!condition) throw std::runtime_error("it is not so that " + claim);
}

Matrix<double> normal_points(Index rows, Index features) {
  std::mt19937 random(0);
  std::normal_distribution<> normal;
  Matrix<double> points(rows, features);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < features; ++j) points[i][j] = normal(random);
  }
  return points;
}

double kernel_value(const std::string& kernel, View<const double> points, Index a, Index b) {
  double squares = 0;
  double sizes = 0;
  for (Index j = 0; j < points.cols; ++j) {
    const double difference = (points[a][j] - points[b][j]) / kWidth;
    squares += difference * difference;
    sizes += std::abs(difference);
  }
  const double matern = std::sqrt(3 * squares);
  const std::map<std::string, double> values = {{"gaussian", std::exp(-squares)},
                                                {"laplace", std::exp(-std::sqrt(squares))},
                                                {"matern", (1 + matern) * std::exp(-matern)},
                                                {"manhattan", std::exp(-sizes)}};
  return values.at(kernel);
}

template <class T>
void check_kernels(double tolerance) {
  const Matrix<double> points = normal_points(71, 3);
  Team team(kThreads);
  for (const char* kernel : {"gaussian", "laplace", "matern", "manhattan"}) {
    Matrix<T> values;
    Gram(points.view(), kernel, kWidth).fill(values, team);
    double error = 0;
    for (Index i = 0; i < points.rows(); ++i) {
      for (Index j = 0; j <= i; ++j) {
        error += std::abs(values[i][j] - kernel_value(kernel, points.view(), i, j));
      }
    }
    expect(error < tolerance, std::string("the values are those of ") + kernel);
  }
}

// The matrix of ½ to the power |i - j| has a tridiagonal inverse, and the determinant ¾ⁿ⁻¹.
template <class T>
void check_inverse(Index size, double tolerance) {
  Matrix<T> matrix(size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = std::max<Index>(i - 60, 0); j <= i; ++j) matrix[i][j] = std::pow(0.5, i - j);
  }
  Team team(kThreads);
  const double log_determinant = invert_spd(matrix.view(), team).value_or(0);
  expect(std::abs(log_determinant / static_cast<double>(size - 1) - std::log(0.75)) < tolerance,
         "the determinant is right");
  for (Index i = 1; i + 1 < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      const double beside = std::abs(i - j) == 1 ? -2.0 / 3 : 0;
      if (!(std::abs(matrix[i][j] - (i == j ? 5.0 / 3 : beside)) < tolerance)) {
        expect(false, "the inverse is right");
      }
    }
  }
}

Task make_task(const Matrix<double>& points, const std::string& loss, const Vector& levels) {
  Task task;
  task.points = points.view();
  for (Index i = 0; i < points.rows(); ++i) {
    task.targets.push_back(std::sin(2 * points[i][0]) + 0.4 * std::sin(static_cast<double>(i * i)));
    task.weights.push_back(static_cast<double>(1 + i % 3));
  }
  task.kernel = "gaussian";
  for (const double level : levels) task.losses.push_back(make_loss(loss, level));
  return task;
}

// An expectile's coefficient is in proportion to its residual.
void check_optimality(bool sweep) {
  const Matrix<double> points = normal_points(60, 2);
  Task task = make_task(points, "expectile", {0.8});
  task.accuracy.tol = 1e-11;
  task.solver.allow_sweep = sweep;
  task.solver.allow_smo = !sweep;
  Team team(kThreads);
  const double lam = 1e-3;
  const LevelModel model = fit_levels(task, {{lam, kWidth}}, team).models[0];
  for (Index i = 0; i < points.rows(); ++i) {
    double residual = task.targets[i] - model.intercept;
    for (Index j = 0; j < points.rows(); ++j) {
      residual -= model.coef[j] * kernel_value("gaussian", points.view(), i, j);
    }
    const double force = model.coef[i] * lam * 120 / task.weights[i];
    expect(std::abs(force - (residual > 0 ? 0.8 : 0.2) * residual) < 1e-4, "the fit is optimal");
  }
}

std::vector<Split> three_splits(Index rows) {
  std::vector<Split> splits(3);
  for (Index row = 0; row < rows; ++row) {
    (row % 4 == 0 ? splits[0].validation : splits[0].train).push_back(row);
    (row % 4 == 1 ? splits[1].validation : splits[1].train).push_back(row);
    if (row < rows / 2) (row < rows / 3 ? splits[2].train : splits[2].validation).push_back(row);
  }
  return splits;
}

// One feature gives the kernel a low rank, and three a full one.
void check_solvers_agree(const std::string& loss, Index features) {
  const Matrix<double> points = normal_points(150, features);
  const Vector levels = {0.2, 0.7};
  Task task = make_task(points, loss, levels);
  task.accuracy.tol = 1e-4;
  const auto scores = [&](bool sweep, double cache_bytes) {
    task.solver.allow_sweep = sweep;
    task.solver.allow_smo = !sweep;
    task.solver.cache_bytes = cache_bytes;
    Team team(kThreads);
    return select(task, levels, three_splits(points.rows()), {1e-2, 2e-3}, {kWidth}, team).scores;
  };
  const std::vector<Score> expected = scores(false, 1e9);
  for (const auto& found : {scores(true, 1e9), scores(false, 5000)}) {
    for (Index i = 0; i < length(expected); ++i) {
      expect(found[i].converged && std::abs(found[i].mean_loss / expected[i].mean_loss - 1) < 1e-2,
             "the sweep, and SMO with a small cache, equal SMO");
    }
  }
}

void check_search_ignores_threads() {
  const Matrix<double> points = normal_points(90, 2);
  const Task task = make_task(points, "quantile", {0.1, 0.5});
  const auto scores = [&](int threads) {
    Team team(threads);
    Vector losses;
    for (const Score& score : select(task, {0.1, 0.5}, three_splits(90), {}, {}, team).scores) {
      losses.push_back(score.mean_loss);
    }
    return losses;
  };
  expect(scores(1) == scores(kThreads), "threads leave the search as it was");
}

// A loss that is quadratic within ±½ and linear beyond, as a new one might be.
void check_best_constant() {
  const Loss huber{0.6, 0.4, 0.5 / 0.6, 0.5 / 0.4, 0};
  const double found = Sample({0, 3, 10}, {1, 1, 1}).best_constant(huber);
  expect(std::abs(found - 3.25) < 1e-9, "the best constant balances the slopes");
}

void check_failure_reaches_the_caller() {
  Team team(kThreads);
  bool caught = false;
  try {
    team.run(100, [](Index task) {
      if (task == 37) throw std::bad_alloc();
    });
  } catch (const std::bad_alloc&) {
    caught = true;
  }
  std::atomic<Index> sum{0};
  team.run(100, [&](Index task) { sum += task; });
  expect(caught && sum == 4950, "a team reports a failure, and works afterwards");
}

int run_checks() {
  load_blas(plain_blas::find);
  int passed = 0;
  int failed = 0;
  const auto run = [&](const std::function<void()>& check) {
    try {
      check();
      ++passed;
    } catch (const std::exception& error) {
      std::cout << "FAILED with " << loops().name << ": " << error.what() << '\n';
      ++failed;
    }
  };
  for (const std::string& name : instruction_sets()) {
    std::cout << "Checking " << name << '\n';
    use_instruction_set(name);
    run([] { check_kernels<float>(1e-4); });
    run([] { check_kernels<double>(1e-12); });
    for (const bool sweep : {false, true}) run([&] { check_optimality(sweep); });
    run([] { check_solvers_agree("quantile", 1); });
    run([] { check_solvers_agree("quantile", 3); });
    run([] { check_solvers_agree("expectile", 3); });
  }
  run([] { check_inverse<float>(70, 1e-5); });
  run([] { check_inverse<double>(390, 1e-13); });
  run(check_search_ignores_threads);
  run(check_best_constant);
  run(check_failure_reaches_the_caller);
  std::cout << passed << " passed, " << failed << " failed\n";
  return failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace kertile

int main() { return kertile::run_checks(); }
