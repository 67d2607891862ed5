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

void Gram::expand(View<const double> queries, View<const double> coefs, View<double> out,
                  Team& team) const {
  constexpr Index kStrip = 12;
  team.run_blocks(queries.rows, 8 * kStrip, [&](Index block, Index count) {
    Matrix<double> values;
    values.reshape(std::min(kStrip, count), tile_);
    for (Index c = 0; c < coefs.rows; ++c) std::fill_n(out[c] + block, count, 0.0);
    for (Index point = 0; point < size(); point += tile_) {
      const Index width = std::min(tile_, size() - point);
      for (Index first = block; first < block + count; first += kStrip) {
        const Index height = std::min(kStrip, block + count - first);
        const View<double> tile = values.view().block(0, 0, height, width);
        evaluate(queries.slice(first, height), point, tile);
        typed_loops<double>().add_products(tile, nullptr, coefs.block(0, point, coefs.rows, width),
                                           out.block(0, first, coefs.rows, height));
      }
    }
  });
}

}  // namespace kertile
