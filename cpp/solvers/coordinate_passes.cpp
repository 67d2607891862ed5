#include "solvers/coordinate_passes.hpp"

#include <atomic>
#include <cmath>

#include "solvers/costs.hpp"

namespace kertile {
namespace {

constexpr Index kBlock = 48;
constexpr int kMostPasses = 30;
constexpr Index kMostTogether = 13;

// Some problems of a batch, which one thread takes through the kernel matrix together.
template <class T>
class Passes {
 public:
  Passes(Batch batch, View<const T> kernel) : batch_(std::move(batch)), kernel_(kernel) {
    duals_.reshape(length(batch_), kernel.rows);
    for (Index c = 0; c < length(batch_); ++c)
      std::copy_n(batch_[c]->dual.data(), kernel.rows, duals_[c]);
  }

  void run(const Accuracy& accuracy, Team& team) {
    double previous = HUGE_VAL;
    for (int pass = 0; pass < kMostPasses && worthwhile(accuracy); ++pass) {
      Vector gaps(batch_.size());
      for_blocks(team, [&](Index first, View<T> fitted) { ascend(first, fitted, gaps); });
      // The gap that a pass meets on its way is about that of its starting point.
      double excess = 0;
      for (Index c = 0; c < length(batch_); ++c) {
        excess += 2 * batch_[c]->lam * gaps[c] / nonzero(batch_[c]->allowed_gap(accuracy)) /
                  length(batch_);
      }
      // Once passes gain little, the gap is in a few clusters, which SMO finds sooner.
      const bool pays = excess > 1.5 && (pass < 2 || excess < 0.8 * previous);
      if (!pays) break;
      previous = excess;
    }
    const auto is_stale = [](const Problem* problem) { return problem->dual_changed; };
    if (std::none_of(batch_.begin(), batch_.end(), is_stale)) return;
    for_blocks(team, [&](Index first, View<T> fitted) {
      for (Index c = 0; c < fitted.rows; ++c) {
        if (!is_stale(batch_[c])) continue;
        std::copy_n(fitted[c], fitted.cols, batch_[c]->dual_fitted.data() + first);
      }
    });
  }

  Index count() const { return count_; }

 private:
  bool worthwhile(const Accuracy& accuracy) const {
    if (accuracy.max_iter > 0) return false;  // The limit is on pair steps.
    Index free = 0;
    for (const Problem* problem : batch_) free += problem->free_rows();
    return static_cast<double>(free) >
           0.1 * static_cast<double>(kernel_.rows * (length(batch_) + 4));
  }

  // Calls use(first row, fitted values) for each block of rows in turn.
  template <class Use>
  void for_blocks(Team& team, const Use& use) {
    ++count_;
    Matrix<T> buffer(length(batch_), kBlock);
    for (Index first = 0; first < kernel_.rows; first += kBlock) {
      const Index count = std::min(kBlock, kernel_.rows - first);
      const View<T> fitted = buffer.view().block(0, 0, length(batch_), count);
      for (Index c = 0; c < fitted.rows; ++c) std::fill_n(fitted[c], kBlock, T{0});
      typed_loops<T>().add_products(kernel_.slice(first, count), nullptr, duals_.view(), fitted);
      use(first, fitted);
      team.check();
    }
  }

  void ascend(Index first, View<T> fitted, Vector& gaps) {
    const View<const T> block = kernel_.block(first, first, fitted.cols, fitted.cols);
    for (Index c = 0; c < fitted.rows; ++c) {
      Problem& problem = *batch_[c];
      gaps[c] += typed_loops<T>().ascend_block(problem.terms(), block, first, fitted[c],
                                               problem.dual.data());
      problem.dual_changed = true;
      std::copy_n(problem.dual.data() + first, fitted.cols, duals_[c] + first);
    }
  }

  Batch batch_;
  View<const T> kernel_;
  Matrix<T> duals_;
  Index count_ = 0;
};

}  // namespace

template <class T>
double run_coordinate_passes(const Batch& batch, View<const T> kernel, const Accuracy& accuracy,
                             Team& team) {
  const Index count = length(batch);
  const Index parts = 2 * blocks_of(count, 2 * kMostTogether);
  std::atomic<Index> passes = 0;
  team.run_blocks(count, blocks_of(count, parts), [&](Index first, Index size) {
    Passes<T> part({batch.begin() + first, batch.begin() + first + size}, kernel);
    part.run(accuracy, team);
    passes += size * part.count();
  });
  const auto n = static_cast<double>(kernel.rows);
  const double width = static_cast<double>(count) / static_cast<double>(parts);
  return static_cast<double>(passes) *
         (costs::product(n * n, width, sizeof(T)) / width + 4 * costs::row_passes(n));
}

template double run_coordinate_passes(const Batch&, View<const float>, const Accuracy&, Team&);
template double run_coordinate_passes(const Batch&, View<const double>, const Accuracy&, Team&);

}  // namespace kertile
