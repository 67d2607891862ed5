#include "ridge/variance.hpp"

#include <iterator>

namespace kertile {

void local_variance(View<const double> queries, View<const Index> neighbours,
                    View<const double> points, const Vector& noise, const Vector& scales,
                    const std::vector<Term>& terms, double* out, Team& team) {
  const Index most = neighbours.cols + 1;
  team.run_blocks(queries.rows, 256, [&](Index first, Index count) {
    Matrix<double> local(most, points.cols);
    Matrix<double> matrix(most, most);
    Covariance covariance(local.view(), terms);
    Indices near;
    const auto place = [&](Index row, const double* point) {
      for (Index j = 0; j < points.cols; ++j) local[row][j] = point[j] * scales[j];
    };
    for (Index query = first; query < first + count; ++query) {
      near.clear();
      std::copy_if(neighbours[query], neighbours[query] + neighbours.cols, std::back_inserter(near),
                   [](Index point) { return point >= 0; });
      const Index size = length(near);
      for (Index i = 0; i < size; ++i) place(i, points[near[i]]);
      place(size, queries[query]);
      covariance.refresh();
      const View<double> joint = matrix.view().block(0, 0, size + 1, size + 1);
      for (Index row = 0; row <= size; row += Covariance::kStrip) {
        const Index height = std::min(Covariance::kStrip, size + 1 - row);
        covariance.evaluate(local.view().slice(row, height), joint.slice(row, height));
      }
      for (Index i = 0; i < size; ++i) joint[i][i] += noise[near[i]];
      out[query] = std::max(loops().last_pivot(joint), 0.0);
    }
  });
}

}  // namespace kertile
