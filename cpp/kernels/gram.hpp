#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "simd/dispatch.hpp"
#include "support/team.hpp"

namespace kertile {

std::vector<std::string> kernel_names();

// Throws std::invalid_argument for an unknown name.
const KernelLoops& find_kernel(const std::string& name);

// A kernel on a fixed set of points. It computes values when asked.
class Gram {
 public:
  // `points` has a row for each point, and must outlive this object.
  Gram(View<const double> points, const std::string& kernel, double width = 1);
  // The same kernel on other points.
  Gram(View<const double> points, const Gram& like)
      : Gram(points, like.kernel_->name, like.width_) {}

  void set_width(double width);
  double width() const { return width_; }
  Index size() const { return points_.rows; }
  View<const double> points() const { return points_; }
  // The points as padded columns.
  View<const double> features() const { return features_.view(); }

  // With many features, keeps the distances between the points for all widths to share, if they
  // fit the budget. Returns the bytes that it took.
  double keep_distances(double budget, Team& team);

  // The time of one value of the kernel matrix, in the operations of solvers/costs.hpp.
  double value_cost() const {
    return 60 + 5 * static_cast<double>(distances_.rows() > 0 ? kFewFeatures : points_.cols);
  }

  // out[q][p] = k(queries[q], point first + p). `first` is a multiple of kPadding, and the rows of
  // `out` are padded.
  template <class T>
  void evaluate(View<const double> queries, Index first, View<T> out) const {
    const View<const double> features = features_.view().block(0, first, points_.cols, out.cols);
    if constexpr (std::is_same_v<T, float>) {
      kernel_->single_rows(queries, features, width_, out);
    } else {
      kernel_->double_rows(queries, features, width_, out);
    }
  }

  // The same for a block of the kernel matrix.
  template <class T>
  void block(Index row, Index col, View<T> out) const {
    if (distances_.rows() == 0) return evaluate(points_.slice(row, out.rows), col, out);
    const View<const double> distances = distances_.view().block(row, col, out.rows, out.cols);
    if constexpr (std::is_same_v<T, float>) {
      kernel_->single_values(distances, width_, out);
    } else {
      kernel_->double_values(distances, width_, out);
    }
  }

  // Rows `first`, `first` + 1... of the kernel matrix, as far to the right as `out` reaches.
  template <class T>
  void rows(Index first, View<T> out) const {
    for (Index point = 0; point < out.cols; point += tile_) {
      block(first, point, out.block(0, point, out.rows, std::min(tile_, out.cols - point)));
    }
  }

  // The whole kernel matrix, or at least its lower triangle.
  template <class T>
  void fill(Matrix<T>& matrix, Team& team, bool lower_only = false) const {
    matrix.reshape(size(), size());
    team.run_blocks(size(), 64, [&](Index first, Index count) {
      rows(first, matrix.view().block(first, 0, count, lower_only ? first + count : size()));
    });
  }

  // out[c][q] = Σ coefs[c][p] k(queries[q], point p), in tiles that stay in the processor's cache.
  // The rows of `coefs` are padded with zeros.
  void expand(View<const double> queries, View<const double> coefs, View<double> out,
              Team& team) const;

  // The same at the points themselves.
  void multiply(View<const double> coefs, View<double> out, Team& team) const;

 private:
  // Up to here, distances are quicker to compute than to read.
  static constexpr Index kFewFeatures = 14;

  template <class FillTile>
  void sum_tiles(const FillTile& fill_tile, View<const double> coefs, View<double> out,
                 Team& team) const;

  View<const double> points_;
  Matrix<double> features_;
  Matrix<double> distances_;
  const KernelLoops* kernel_;
  double width_ = 1;
  Index tile_;
};

}  // namespace kertile
