#include "ridge/neighbours.hpp"

#include <limits>

namespace kertile {
namespace {

// An insertion sort of the largest values. Few of them get past the first comparison.
void keep_largest(const double* values, const Indices& folds, Index own_fold, Index count,
                  Index* places, double* largest) {
  double bar = -std::numeric_limits<double>::infinity();
  std::fill_n(places, count, 0);
  std::fill_n(largest, count, bar);
  for (Index point = 0, size = length(folds); point < size; ++point) {
    const double value = values[point];
    if (value <= bar || folds[point] == own_fold) continue;
    Index rank = count - 1;
    for (; rank > 0 && largest[rank - 1] < value; --rank) {
      largest[rank] = largest[rank - 1];
      places[rank] = places[rank - 1];
    }
    largest[rank] = value;
    places[rank] = point;
    bar = largest[count - 1];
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
  std::fill_n(out.values, queries.rows, 0.0);
  team.run_blocks(queries.rows, 8 * kStrip, [&](Index block, Index rows) {
    Matrix<double> values(std::min(kStrip, rows), size);
    Matrix<double> scratch(std::min(kStrip, rows), size);
    for (Index first = block; first < block + rows; first += kStrip) {
      const Index height = std::min(kStrip, block + rows - first);
      const View<double> strip = values.view().slice(0, height);
      covariance.evaluate(queries.slice(first, height), strip, scratch);
      typed_loops<double>().add_products(strip, nullptr, padded_coef.view(),
                                         {out.values + first, 1, height, height});
      for (Index query = first; query < first + height && count > 0; ++query) {
        double* distances = out.distances[query];
        keep_largest(strip[query - first], point_folds, query_folds[query], count,
                     out.neighbours[query], distances);
        for (Index rank = 0; rank < count; ++rank) {
          distances[rank] = std::max(covariance.peak() - distances[rank], 0.0);
        }
      }
    }
  });
}

}  // namespace kertile
