#include "kernels/gram.hpp"

#include <stdexcept>

namespace kertile {

std::vector<std::string> kernel_names() {
  std::vector<std::string> names;
  for (const KernelLoops& kernel : loops().kernels) {
    if (kernel.name != nullptr) names.emplace_back(kernel.name);
  }
  return names;
}

const KernelLoops& find_kernel(const std::string& name) {
  for (const KernelLoops& kernel : loops().kernels) {
    if (kernel.name != nullptr && name == kernel.name) return kernel;
  }
  throw std::invalid_argument("unknown kernel '" + name + "'");
}

Gram::Gram(View<const double> points, const std::string& kernel, double width)
    : points_(points),
      kernel_(&find_kernel(kernel)),
      // The features of a tile's points stay in the second-level cache.
      tile_(std::clamp<Index>(padded(32768 / (points.cols + 1)), 64, 768)) {
  set_width(width);
  features_.reshape(points.cols, points.rows);
  transpose(points, features_.view());
}

void Gram::set_width(double width) {
  const bool valid = width >= 1e-150 && width <= 1e150;
  if (!valid) throw std::invalid_argument("width must lie between 1e-150 and 1e150");
  width_ = width;
}

double Gram::keep_distances(double budget, Team& team) {
  const auto n = static_cast<double>(size());
  if (points_.cols <= kFewFeatures || n * (n + 2 * kPadding) * sizeof(double) > budget) return 0;
  distances_.reshape(size(), size());
  team.run_blocks(size(), 64, [&](Index first, Index count) {
    for (Index point = 0; point < size(); point += tile_) {
      const Index width = std::min(tile_, size() - point);
      kernel_->distances(points_.slice(first, count),
                         features().block(0, point, points_.cols, width), 1,
                         distances_.view().block(first, point, count, width));
    }
  });
  return distances_.bytes();
}

template <class FillTile>
void Gram::sum_tiles(const FillTile& fill_tile, View<const double> coefs, View<double> out,
                     Team& team) const {
  constexpr Index kStrip = 12;
  team.run_blocks(out.cols, 8 * kStrip, [&](Index block, Index count) {
    Matrix<double> values;
    values.reshape(std::min(kStrip, count), tile_);
    for (Index c = 0; c < coefs.rows; ++c) std::fill_n(out[c] + block, count, 0.0);
    for (Index point = 0; point < size(); point += tile_) {
      const Index width = std::min(tile_, size() - point);
      for (Index first = block; first < block + count; first += kStrip) {
        const Index height = std::min(kStrip, block + count - first);
        const View<double> tile = values.view().block(0, 0, height, width);
        fill_tile(first, point, tile);
        typed_loops<double>().add_products(tile, nullptr, coefs.block(0, point, coefs.rows, width),
                                           out.block(0, first, coefs.rows, height));
      }
    }
  });
}

void Gram::expand(View<const double> queries, View<const double> coefs, View<double> out,
                  Team& team) const {
  const auto fill_tile = [&](Index query, Index point, View<double> tile) {
    evaluate(queries.slice(query, tile.rows), point, tile);
  };
  sum_tiles(fill_tile, coefs, out, team);
}

void Gram::multiply(View<const double> coefs, View<double> out, Team& team) const {
  sum_tiles([&](Index row, Index col, View<double> tile) { block(row, col, tile); }, coefs, out,
            team);
}

}  // namespace kertile
