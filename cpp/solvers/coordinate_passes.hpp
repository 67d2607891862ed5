// A head start for SMO. While most coefficients must move, choosing among them is wasted, and so is
// reading a kernel row for one problem alone. Cyclic coordinate ascent over a batch reads each row
// once for several problems, so a pass costs a tenth of as many SMO steps.
#pragma once

#include "solvers/problem.hpp"

namespace kertile {

// Makes passes for as long as they pay, which may be none, given the whole kernel matrix. Leaves
// the duals' fitted values current at precision T: enough for SMO, though not to certify.
// Returns the cost, in the operations of solvers/costs.hpp.
template <class T>
double run_coordinate_passes(const Batch& batch, View<const T> kernel, const Accuracy& accuracy,
                             Team& team);

}  // namespace kertile
