#include "support/team.hpp"

#include <utility>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace kertile {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(50);

struct Cancelled : std::exception {};

// Products of tiny kernel values are denormal, which costs some x86 processors a hundred cycles.
class FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

// Rounds follow each other within microseconds, far sooner than a sleeping thread wakes.
template <class Ready>
void linger(const Ready& ready) {
  const auto until = Clock::now() + std::chrono::microseconds(300);
  while (!ready() && Clock::now() < until) std::this_thread::yield();
}

}  // namespace

Team::Team(int threads, std::function<void(Index)> poll)
    : size_(std::clamp(threads, 1, kMostThreads)), poll_(std::move(poll)) {}

Team::~Team() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    ++round_;
  }
  started_.notify_all();
  for (auto& worker : workers_) worker.join();
}

void Team::run(Index count, const std::function<void(Index)>& task) {
  [[maybe_unused]] const FlushDenormals flush;
  if (count <= 1 || size_ == 1 || running_) {
    for (Index index = 0; index < count; ++index) {
      check();
      task(index);
    }
    return;
  }
  while (length(workers_) + 1 < std::min<Index>(size_, count)) {
    workers_.emplace_back([this] { serve(); });
  }
  running_ = true;
  {
    const std::scoped_lock lock(mutex_);
    task_ = &task;
    count_ = count;
    next_ = 0;
    open_ = true;
    ++round_;
  }
  started_.notify_all();
  take_tasks();
  await_workers();
  running_ = false;
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Team::run_large(Index count, const std::function<void(Index)>& task) {
  const Index alone = count % size_;
  run(count - alone, task);
  for (Index index = count - alone; index < count; ++index) {
    run(1, [&](Index /*only*/) { task(index); });
  }
}

void Team::check() {
  if (failed_) throw Cancelled();
  if (std::this_thread::get_id() == caller_) poll();
}

void Team::serve() {
  [[maybe_unused]] const FlushDenormals flush;
  for (Index seen = 0;;) {
    const auto is_new = [&] { return round_ != seen; };
    linger(is_new);
    std::unique_lock lock(mutex_);
    started_.wait(lock, is_new);
    seen = round_;
    if (closing_) return;
    if (!open_) continue;  // The others did it all; nobody waits for a thread that came late.
    ++working_;
    lock.unlock();
    take_tasks();
    lock.lock();
    if (--working_ == 0) finished_.notify_one();
  }
}

void Team::take_tasks() {
  try {
    for (Index index = next_++; index < count_; index = next_++) {
      check();
      (*task_)(index);
    }
  } catch (...) {
    fail();
  }
}

void Team::await_workers() {
  const auto idle = [&] { return working_ == 0; };
  linger(idle);
  std::unique_lock lock(mutex_);
  open_ = false;
  while (!finished_.wait_for(lock, kPollInterval, idle)) {
    lock.unlock();
    try {
      check();
    } catch (...) {
      fail();
    }
    lock.lock();
  }
}

void Team::poll() {
  if (!poll_ || Clock::now() - last_poll_ < kPollInterval) return;
  poll_(progress_);
  last_poll_ = Clock::now();
}

void Team::fail() {
  const std::scoped_lock lock(mutex_);
  if (!failed_.exchange(true)) error_ = std::current_exception();
}

}  // namespace kertile
