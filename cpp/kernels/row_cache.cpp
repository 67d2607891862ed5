#include "kernels/row_cache.hpp"

namespace kertile {

template <class T>
void RowCache<T>::prepare(double budget) {
  if (is_ready()) return;
  order_.clear();
  places_.clear();
  if (whole_bytes() <= budget) {
    gram_.fill(whole_, team_);
    computed_ += gram_.size();
  } else {
    whole_ = {};
    capacity_ = std::max<Index>(2, static_cast<Index>(budget / row_bytes()));
  }
  width_ = gram_.width();
}

template <class T>
void RowCache<T>::release() {
  whole_ = {};
  order_.clear();
  places_.clear();
  width_ = 0;
}

template <class T>
typename RowCache<T>::Row RowCache<T>::row(Index index) {
  if (whole_.rows() > 0) return Row(Row(), whole_[index]);  // Owns nothing, so counts nothing.
  {
    const std::scoped_lock lock(mutex_);
    const auto found = places_.find(index);
    if (found != places_.end()) {
      order_.splice(order_.begin(), order_, found->second);
      return found->second->second;
    }
  }
  const auto fresh = std::make_shared<Matrix<T>>();
  fresh->reshape(1, gram_.size());
  team_.run_blocks(gram_.size(), 8192, [&](Index first, Index count) {
    gram_.block(index, first, fresh->view().block(0, first, 1, count));
  });
  Row row(fresh, (*fresh)[0]);

  const std::scoped_lock lock(mutex_);
  ++computed_;
  if (places_.count(index) > 0) return row;  // Another thread was quicker.
  if (length(order_) >= capacity_) {
    places_.erase(order_.back().first);
    order_.pop_back();
  }
  order_.emplace_front(index, row);
  places_[index] = order_.begin();
  return row;
}

template class RowCache<float>;
template class RowCache<double>;

}  // namespace kertile
