#pragma once

#include "options.hpp"
#include "report.hpp"
#include "selection/task.hpp"

namespace kertile::bench {

// Kernel rows, one solve, a warm and a cold path, a grid, the pruned search and prediction.
Table time_jobs(const Task& task, const Options& options);

// Each hot loop on one thread, beside the rate of BLAS or of memory that bounds it.
Table time_loops(const Task& task, const Options& options);

}  // namespace kertile::bench
