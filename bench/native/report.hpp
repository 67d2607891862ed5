#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <variant>
#include <vector>

namespace kertile::bench {

// A number that is NaN does not apply.
using Cell = std::variant<std::string, double>;

struct Table {
  std::string name;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

void print_text(const std::vector<Table>& tables);

// One object, with a list of records for each table.
void print_json(const std::vector<Table>& tables);

// The seconds that `work` takes: the best of as many runs as start within a tenth of a second.
template <class Work>
double best_seconds(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const auto until = Clock::now() + std::chrono::milliseconds(100);
  auto best = Clock::duration::max();
  for (auto start = Clock::now(); start < until || best == Clock::duration::max();) {
    work();
    const auto end = Clock::now();
    best = std::min(best, end - start);
    start = end;
  }
  return std::chrono::duration<double>(best).count();
}

}  // namespace kertile::bench
