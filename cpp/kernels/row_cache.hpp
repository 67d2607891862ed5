#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "kernels/gram.hpp"

namespace kertile {

// Rows of a kernel matrix, shared by all threads. It holds the whole matrix if that fits its
// budget, and otherwise evicts the row that was used longest ago.
template <class T>
class RowCache {
 public:
  // Keeps a padded row alive, even after its eviction.
  using Row = std::shared_ptr<const T>;

  RowCache(const Gram& gram, Team& team) : gram_(gram), team_(team) {}

  // Readies the cache for the kernel's current width. Not to be called while rows are in use.
  void prepare(double budget);
  void release();
  bool is_ready() const { return width_ == gram_.width(); }

  // The whole matrix, or no rows if it is not held whole.
  View<const T> whole() const { return whole_.view(); }

  // Safe to call from many threads. A lone caller has the team's help with a long row.
  Row row(Index index);

  double bytes() const { return whole_.bytes() + row_bytes() * static_cast<double>(order_.size()); }
  double whole_bytes() const { return row_bytes() * static_cast<double>(gram_.size()); }
  // Rows computed so far.
  Index computed() const { return computed_; }

 private:
  using Order = std::list<std::pair<Index, Row>>;

  double row_bytes() const { return static_cast<double>(padded(gram_.size() + 1)) * sizeof(T); }

  const Gram& gram_;
  Team& team_;
  double width_ = 0;
  Matrix<T> whole_;
  std::mutex mutex_;
  Order order_;  // Most recently used first.
  std::unordered_map<Index, typename Order::iterator> places_;
  Index capacity_ = 0;
  Index computed_ = 0;
};

}  // namespace kertile
