#include "ridge/neighbours.hpp"

#include <limits>

namespace kertile {
namespace {

constexpr double kNone = -std::numeric_limits<double>::infinity();

// Turns kernel values into ratings, of which the nearest point has the largest. Returns one that
// `count` points reach, found among the best of each of maxima.size() ≥ count groups of points.
double rate(double* values, const Vector& halves, const Indices& folds, Index own_fold, Index count,
            Vector& maxima) {
  std::fill(maxima.begin(), maxima.end(), kNone);
  for (Index first = 0; first < length(folds); first += length(maxima)) {
    loops().rate_points(values + first, &halves[first], &folds[first], own_fold, maxima.data(),
                        std::min(length(maxima), length(folds) - first));
  }
  std::nth_element(maxima.begin(), maxima.end() - count, maxima.end());
  return *(maxima.end() - count);
}

// An insertion sort of the largest values, none of which is below `least`.
void keep_largest(const double* values, Index size, double least, Index count, Index* places,
                  double* largest) {
  std::fill_n(places, count, -1);
  std::fill_n(largest, count, kNone);
  for (Index point = 0; point < size; ++point) {
    const double value = values[point];
    if (!(value >= least) || value <= largest[count - 1]) continue;
    Index rank = count - 1;
    for (; rank > 0 && largest[rank - 1] < value; --rank) {
      largest[rank] = largest[rank - 1];
      places[rank] = places[rank - 1];
    }
    largest[rank] = value;
    places[rank] = point;
  }
}

}  // namespace

void expand_near(View<const double> queries, const Indices& query_folds,
                 const Covariance& covariance, const Vector& coef, const Indices& point_folds,
                 const Expansion& out, Team& team) {
  constexpr Index kStrip = Covariance::kStrip;
  const Index size = covariance.size();
  const Index count = out.neighbours.cols;
  Matrix<double> padded_coef(1, size);
  std::copy(coef.begin(), coef.end(), padded_coef[0]);
  Vector halves(count > 0 ? size : 0);
  for (Index i = 0; i < length(halves); ++i) {
    halves[i] = covariance.variance(covariance.points()[i]) / 2;
  }
  std::fill_n(out.values, queries.rows, 0.0);
  team.run_blocks(queries.rows, 4 * kStrip, [&](Index block, Index rows) {
    Matrix<double> values(std::min(kStrip, rows), size);
    Vector maxima(padded(2 * count));
    for (Index first = block; first < block + rows; first += kStrip) {
      const Index height = std::min(kStrip, block + rows - first);
      const View<double> strip = values.view().slice(0, height);
      covariance.evaluate(queries.slice(first, height), strip);
      typed_loops<double>().add_products(strip, nullptr, padded_coef.view(),
                                         {out.values + first, 1, height, height});
      for (Index query = first; query < first + height && count > 0; ++query) {
        double* distances = out.distances[query];
        double* ratings = strip[query - first];
        const double least = rate(ratings, halves, point_folds, query_folds[query], count, maxima);
        keep_largest(ratings, size, least, count, out.neighbours[query], distances);
        const double half = covariance.variance(queries[query]) / 2;
        for (Index rank = 0; rank < count; ++rank) {
          distances[rank] = std::max(half - distances[rank], 0.0);
        }
      }
    }
  });
}

}  // namespace kertile
