// What the solvers' steps cost, counted in single-precision operations of a large matrix product.
// The solvers choose by these counts and never by a clock, so that results repeat. The constants
// were fitted to timings on real data; they decide speed alone.
#pragma once

namespace kertile::costs {

constexpr double smo_step(double rows) { return 30000 + 100 * rows; }

// One pass over a matrix from memory, multiplying it by some columns.
constexpr double product(double entries, double columns, double bytes) {
  return entries * bytes * (5 + 0.6 * columns);
}

constexpr double inverse(double rows, double bytes) {
  return bytes * rows * rows * (0.35 * rows + 100);
}

// With the ideal ρ, for a gap that must fall by this many powers of ten.
constexpr double sweep_iterations(double digits) { return 6 + 5 * digits; }

// The passes over one problem's rows in one iteration of the sweep.
constexpr double row_passes(double rows) { return 500 * rows; }

}  // namespace kertile::costs
