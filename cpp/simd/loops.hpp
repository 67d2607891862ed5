// The hot loops, as a table of functions for each instruction set. Unless a comment says
// otherwise, a loop reads and writes its rows up to the next multiple of kPadding.
#pragma once

#include "losses/loss.hpp"
#include "support/view.hpp"

namespace kertile {

// out[q][p] = k(queries[q], point p), where column p of `features` is point p.
template <class T>
using KernelRows = void (*)(View<const double> queries, View<const double> features, double width,
                            View<T> out);

// An amplitude that counts only between a query and the points that have its label.
struct LabelledAmplitude {
  Index label;           // The query's coordinate.
  const double* labels;  // The same coordinate of all points.
  double amplitude;
};

// The summed amplitudes of the terms that share a formula, for the points from `first` on. Unless
// `envelopes` is null, they are multiplied by the query's and the point's envelope.
struct Amplitudes {
  double shared;
  const LabelledAmplitude* labelled;
  Index count;
  Index first;
  Index envelope;           // The query's coordinate.
  const double* envelopes;  // The same coordinate of all points.
};

// A formula that a term of the Regressors' kernel may have. It is a function of s, a sum over the
// coordinates. Queries that go with amplitudes have all their coordinates.
struct TermLoops {
  const char* name;
  KernelRows<double> sums;  // Writes s, and ignores the width.
  // out += amplitude × formula(s).
  void (*add_values)(View<const double> queries, const Amplitudes& amplitudes,
                     View<const double> sums, View<double> out);
  // With the envelopes in the weights: products = weights × formula(s), and slopes = weights ×
  // amplitude × formula'(s). The queries are the points from `first` on. Adds the gradient with
  // respect to the envelopes, if there are any, to `by_envelope`.
  void (*weigh)(View<const double> queries, Index first, const Amplitudes& amplitudes,
                View<const double> sums, View<const double> weights, View<double> products,
                View<double> slopes, double* by_envelope);
  // Adds the gradient of Σ slopes[q][p] s(point first + q, point p) to `out`, which is laid out as
  // `features` is.
  void (*add_gradient)(View<const double> features, Index first, View<const double> slopes,
                       View<double> out);
  double (*diagonal)(const double* point, Index count);
};

template <class T>
using KernelValues = void (*)(View<const double> distances, double width, View<T> out);

struct KernelLoops {
  const char* name;
  KernelRows<float> single_rows;
  KernelRows<double> double_rows;
  // The same in two halves, of which the first does not depend on the width and ignores it.
  KernelRows<double> distances;
  KernelValues<float> single_values;
  KernelValues<double> double_values;
};

// What SMO knows of the rows in its working set.
template <class T>
struct Coordinates {
  T* gradient;   // Of the dual objective.
  T* room_up;    // How far the coefficient may rise (≥ 0)
  T* room_down;  // and fall (≤ 0).
  T* friction;   // The gradient needed to leave zero; null without a tube.
  Index size;
};

// The rows of one problem and a candidate solution, without padding. A row's cost is
// scale * share, which is zero outside the training rows.
struct Terms {
  Loss loss;
  double scale;
  double cap;  // On the magnitude of a row's part of the objective, for a cost of 1.
  const double* share;
  const double* target;
  Index size;
};

struct Choice {
  Index index;
  double gain;
};

template <class T>
struct TypedLoops {
  // out[c][i] += <matrix[rows[i]], columns[c]> for i < out.cols, and writes no padding.
  // Null `rows` means 0, 1, 2...
  void (*add_products)(View<const T> matrix, const Index* rows, View<const T> columns, View<T> out);
  // Takes two scaled kernel rows off the gradient, and finds the best coordinate to move next.
  Choice (*descend)(Coordinates<T> set, const T* first, T first_step, const T* second,
                    T second_step);
  // The best second coordinate, once the owner of `row` has moved by `step`. `coupling` is how
  // freely that owner can follow, from 0 to 1.
  Choice (*find_partner)(Coordinates<T> set, const T* row, T step, T coupling);
  // Moves each of the rows from `first` on to its own optimum in turn, given their diagonal block
  // of the kernel matrix and their fitted values. Returns the sum of their gaps before each move.
  double (*ascend_block)(const Terms& terms, View<const T> block, Index first, T* fitted,
                         double* dual);
  // sum += factor * row, without padding.
  void (*add_row)(double* sum, double factor, const T* row, Index size);
};

struct Totals {
  double row_gaps;
  double objective;
  double capped_objective;
};

// One problem's state in the sweep, without padding: see solvers/sweep.hpp.
struct SweepState {
  double rho;
  double relaxation;
  const double* rho_shape;
  double* coef;
  double* fitted;
  double* dual;
  double* multiplier;
};

constexpr int kMostKernels = 16;
constexpr int kTermFormulas = 6;

struct Loops {
  const char* name;
  KernelLoops kernels[kMostKernels];  // The first without a name ends the list.
  TypedLoops<float> single_loops;
  TypedLoops<double> double_loops;
  Totals (*add_up)(const Terms& terms, const double* coef, const double* fitted,
                   const double* dual);
  // Adds `step` to the coefficients, and makes the proximal and multiplier updates.
  void (*relax)(const Terms& terms, const SweepState& state, const double* step);
  // The right-hand side whose solution is the next `step`.
  void (*find_defect)(const Terms& terms, const SweepState& state, double* defect);
  // Each row's proximal step, at the sweep's ρ.
  void (*proximal_rows)(const Terms& terms, const SweepState& state, const double* pull,
                        double* dual);
  TermLoops terms[kTermFormulas];
  // Σ row wherever labels == own, or everywhere for null labels. The padding of `row` is zero.
  double (*matching_sum)(const double* row, const double* labels, double own, Index size);
  // Takes `halves` off the values, sets those in the fold `own` to -∞, and raises `maxima` to
  // them, without padding.
  void (*rate_points)(double* values, const double* halves, const Index* folds, Index own,
                      double* maxima, Index size);
  // Gaussian elimination of a small covariance matrix, which leaves the last row's variance given
  // the others. Rows without variance of their own are skipped.
  double (*last_pivot)(View<double> matrix);
};

extern const Loops baseline_loops;
extern const Loops avx2_loops;
extern const Loops avx512_loops;

}  // namespace kertile
