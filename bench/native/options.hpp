#pragma once

#include <string>
#include <vector>

#include "support/matrix.hpp"

namespace kertile::bench {

struct Options {
  std::string csv;  // Empty for generated data.
  Index rows = 0;   // Zero for 2,000 generated rows, or all of a file's.
  Index features = 8;
  std::string loss = "quantile";
  Vector levels = {0.05, 0.25, 0.5, 0.75, 0.95};
  std::string kernel = "gaussian";
  std::string solver = "auto";
  double lam = 1e-5;
  double width = 0;  // Zero for the root of the number of features.
  double tol = 1e-3;
  double cache_size = 1024;
  int threads = 1;
  std::string instruction_set;
  std::string blas = KERTILE_BLAS;
  std::vector<std::string> only;
  bool json = false;
  bool help = false;

  bool wants(const std::string& part) const {
    return only.empty() || std::find(only.begin(), only.end(), part) != only.end();
  }
};

extern const char* const kUsage;

// Throws std::invalid_argument, which names the option at fault.
Options parse_options(const std::vector<std::string>& arguments);

}  // namespace kertile::bench
