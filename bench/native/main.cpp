#include <cmath>
#include <iostream>
#include <stdexcept>

#include "dataset.hpp"
#include "losses/registry.hpp"
#include "support/blas.hpp"
#include "system.hpp"
#include "timings.hpp"

namespace kertile::bench {
namespace {

// Hands the library's routines to the core, and returns the name of its kernel if it tells.
std::string open_blas(const std::string& path) {
  // The core brings its own threads. The libraries read these as they load.
  for (const char* name : {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"}) {
    set_environment(name, "1");
  }
  void* library = open_library(path);
  const std::string prefix = find_symbol(library, "scipy_dgemm_") != nullptr ? "scipy_" : "";
  load_blas([&](const char* name) {
    void* routine = find_symbol(library, prefix + name + "_");
    if (routine == nullptr) throw std::invalid_argument(path + " has no routine " + name);
    return routine;
  });
  void* kernel_name = find_symbol(library, prefix + "openblas_get_corename");
  return kernel_name == nullptr ? "unknown" : reinterpret_cast<const char* (*)()>(kernel_name)();
}

Task make_task(const Dataset& data, const Options& options) {
  if (data.points.rows() < 5) throw std::invalid_argument("five folds need at least 5 rows");
  Task task;
  task.points = data.points.view();
  task.targets = data.targets;
  task.weights.assign(data.targets.size(), 1);
  task.kernel = options.kernel;
  for (const double level : options.levels) task.losses.push_back(make_loss(options.loss, level));
  task.accuracy.tol = options.tol;
  task.solver.allow_sweep = options.solver != "smo";
  task.solver.allow_smo = options.solver != "sweep";
  task.solver.cache_bytes = options.cache_size * 1024 * 1024;
  return task;
}

void run(Options options) {
  if (options.help) {
    std::cout << kUsage;
    return;
  }
  const std::string blas_kernel = open_blas(options.blas);
  if (!options.instruction_set.empty()) use_instruction_set(options.instruction_set);
  const Dataset data = options.csv.empty()
                           ? generate(options.rows > 0 ? options.rows : 2000, options.features)
                           : read_csv(options.csv, options.rows);
  const auto features = static_cast<double>(data.points.cols());
  if (options.width == 0) options.width = std::sqrt(features);
  const Task task = make_task(data, options);
  const Table setup{
      "setup",
      {"loss", "kernel", "rows", "features", "levels", "threads", "instruction_set", "blas_kernel"},
      {{options.loss, options.kernel, static_cast<double>(data.points.rows()), features,
        static_cast<double>(options.levels.size()), static_cast<double>(options.threads),
        std::string(loops().name), blas_kernel}}};
  const auto print = options.json ? print_json : print_text;
  print({setup, time_jobs(task, options), time_loops(task, options)});
}

}  // namespace
}  // namespace kertile::bench

int main(int count, char** arguments) {
  try {
    kertile::bench::run(kertile::bench::parse_options({arguments + 1, arguments + count}));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "kertile-bench: " << error.what() << '\n';
    return 1;
  }
}
