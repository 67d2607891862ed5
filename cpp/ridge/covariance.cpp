#include "ridge/covariance.hpp"

#include <array>
#include <stdexcept>
#include <utility>

namespace kertile {
namespace {

// A strip is computed for this many points at a time, to stay in the first-level cache.
constexpr Index kTile = 64;

const TermLoops& find_formula(const std::string& name) {
  for (const TermLoops& formula : loops().terms) {
    if (name == formula.name) return formula;
  }
  throw std::invalid_argument("unknown formula of a term: " + name);
}

template <class T>
View<T> coordinates(View<T> points, const Term& term) {
  return points.block(0, term.first, points.rows, term.count);
}

// The number of values in the strips of a lower triangle above this row.
Index packed_size(Index row) {
  static_assert(Covariance::kStrip % kPadding == 0);
  const Index strips = blocks_of(row, Covariance::kStrip);
  return Covariance::kStrip * Covariance::kStrip * strips * (strips + 1) / 2;
}

}  // namespace

Covariance::Sums::Sums(const Covariance& covariance) : size_(covariance.size()) {
  packed_.reshape(length(covariance.bases_), packed_size(size_));
}

View<double> Covariance::Sums::strip(Index base, Index first_row) {
  const Index end = std::min(first_row + kStrip, size_);
  return {packed_[base] + packed_size(first_row), end - first_row, end, first_row + kStrip};
}

Covariance::Covariance(View<const double> points, std::vector<Term> terms)
    : points_(points), terms_(std::move(terms)) {
  features_.reshape(points.cols, points.rows);
  refresh();
  for (Index index = 0; index < length(terms_); ++index) {
    const Term& term = terms_[index];
    if (term.first < 0 || term.count < 0 || term.count > points.cols - term.first ||
        term.label < kUnused || term.label >= points.cols || term.envelope < kUnused ||
        term.envelope >= points.cols) {
      throw std::invalid_argument("a term needs coordinates that the points lack");
    }
    const Term& previous = terms_[std::max<Index>(index - 1, 0)];
    if (index == 0 || term.formula != previous.formula || term.first != previous.first ||
        term.count != previous.count || term.envelope != previous.envelope) {
      const double* envelopes = term.envelope == kUnused ? nullptr : features_[term.envelope];
      bases_.push_back(
          {&find_formula(term.formula), index, index, 0, {}, term.envelope, envelopes});
    }
    Base& base = bases_.back();
    base.last_term = index;
    if (term.label == kUnused) {
      base.shared += term.amplitude;
    } else {
      base.labelled.push_back({term.label, features_[term.label], term.amplitude});
    }
  }
}

double Covariance::variance(const double* point) const {
  double sum = 0;
  for (const Base& base : bases_) {
    const Term& shape = terms_[base.first_term];
    const double envelope = base.envelope == kUnused ? 1 : point[base.envelope];
    const double value =
        envelope * envelope * base.loops->diagonal(point + shape.first, shape.count);
    for (Index i = base.first_term; i <= base.last_term; ++i) sum += terms_[i].amplitude * value;
  }
  return sum;
}

void Covariance::evaluate(View<const double> queries, View<double> out, Sums* kept,
                          Index row) const {
  alignas(64) std::array<double, kStrip * kTile> scratch;
  for (Index first = 0; first < out.cols; first += kTile) {
    const Index count = std::min(kTile, out.cols - first);
    const View<double> tile = out.block(0, first, out.rows, count);
    for (Index i = 0; i < out.rows; ++i) std::fill_n(tile[i], padded(count), 0.0);
    for (Index index = 0; index < length(bases_); ++index) {
      const Base& base = bases_[index];
      const Term& shape = terms_[base.first_term];
      const View<double> sums = kept != nullptr
                                    ? kept->strip(index, row).block(0, first, out.rows, count)
                                    : View<double>{scratch.data(), out.rows, count, kTile};
      base.loops->sums(coordinates(queries, shape),
                       features_.view().block(shape.first, first, shape.count, count), 1, sums);
      base.loops->add_values(queries, base.amplitudes(first), sums, tile);
    }
  }
}

void Covariance::fill(View<const double> queries, View<double> out, Team& team) const {
  team.run_blocks(queries.rows, 16 * kStrip, [&](Index block, Index height) {
    Matrix<double> values(kStrip, size());
    for (Index first = block; first < block + height; first += kStrip) {
      const Index count = std::min(kStrip, queries.rows - first);
      evaluate(queries.slice(first, count), values.view().slice(0, count));
      copy(values.view().slice(0, count), out.slice(first, count));
    }
  });
}

Matrix<double> Covariance::with_noise(const double* noise, Team& team, Sums* kept) const {
  Matrix<double> matrix;
  matrix.reshape(size(), size());
  team.run_blocks(size(), 8 * kStrip, [&](Index block, Index height) {
    for (Index first = block; first < block + height; first += kStrip) {
      const Index count = std::min(kStrip, size() - first);
      evaluate(points_.slice(first, count), matrix.view().block(first, 0, count, first + count),
               kept, first);
    }
    for (Index i = block; i < block + height; ++i) {
      matrix[i][i] += noise[i];
      std::fill(matrix[i] + size(), matrix[i] + padded(size()), 0.0);
    }
  });
  return matrix;
}

Vector Covariance::differentiate(View<double> weights, Sums& sums, View<double> out) const {
  Vector by_amplitude(terms_.size());
  Matrix<double> gradient(points_.cols, size());
  Matrix<double> products(kStrip, size());
  Matrix<double> slopes(kStrip, size());
  for (Index first = 0; first < size(); first += kStrip) {
    const Index count = std::min(kStrip, size() - first);
    const Index end = first + count;
    // A pair below the diagonal stands for its mirror image too, which makes up for the half.
    for (Index i = first; i < end; ++i) {
      weights[i][i] /= 2;
      std::fill(weights[i] + i + 1, weights[i] + padded(end), 0.0);
    }
    const View<const double> queries = points_.slice(first, count);
    const View<double> by_sum = slopes.view().block(0, 0, count, end);
    for (Index index = 0; index < length(bases_); ++index) {
      const Base& base = bases_[index];
      const Term& shape = terms_[base.first_term];
      base.loops->weigh(queries, first, base.amplitudes(0), sums.strip(index, first),
                        weights.slice(first, count), products.view(), by_sum,
                        base.envelope == kUnused ? nullptr : gradient[base.envelope]);
      base.loops->add_gradient(features_.view().slice(shape.first, shape.count), first, by_sum,
                               gradient.view().slice(shape.first, shape.count));
      for (Index i = base.first_term; i <= base.last_term; ++i) {
        const Index label = terms_[i].label;
        const double* labels = label == kUnused ? nullptr : features_[label];
        for (Index row = 0; row < count; ++row) {
          const double own = label == kUnused ? 0 : queries[row][label];
          by_amplitude[i] += loops().matching_sum(products[row], labels, own, end);
        }
      }
    }
  }
  transpose(gradient.view(), out);
  return by_amplitude;
}

}  // namespace kertile
