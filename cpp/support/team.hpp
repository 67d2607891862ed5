#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "support/matrix.hpp"

namespace kertile {

// The threads of one call into the core. They end with the call, so a forked child inherits none.
// Work is always cut into the same tasks, so results do not depend on the number of threads.
class Team {
 public:
  // OpenBLAS has buffers for no more callers than this.
  static constexpr int kMostThreads = 64;

  // `poll` runs on the calling thread every 50 ms or so, and is given the sum of all `advance`
  // calls. An exception from it cancels the work and reaches the caller.
  explicit Team(int threads, std::function<void(Index)> poll = {});
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Runs task(0) ... task(count - 1), and rethrows the first exception. Within a task, a nested
  // call runs on that task's thread.
  void run(Index count, const std::function<void(Index)>& task);

  // Runs task(first, size) over consecutive blocks of `count` items.
  template <class Task>
  void run_blocks(Index count, Index block, const Task& task) {
    run(blocks_of(count, block),
        [&](Index index) { task(index * block, std::min(block, count - index * block)); });
  }

  // For a few large tasks that call `run` themselves. Those that would leave threads idle in the
  // last round are run one at a time, each with the whole team.
  void run_large(Index count, const std::function<void(Index)>& task);

  // Throws if the work has been cancelled. Long tasks call it now and then.
  void check();

  void advance(Index solved) { progress_ += solved; }
  int size() const { return size_; }

 private:
  void serve();
  void take_tasks();
  void await_workers();
  void poll();
  void fail();

  int size_;
  std::function<void(Index)> poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  std::vector<std::thread> workers_;

  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const std::function<void(Index)>* task_ = nullptr;
  Index count_ = 0;
  std::exception_ptr error_;
  std::atomic<Index> round_{0};
  std::atomic<Index> next_{0};
  std::atomic<Index> progress_{0};
  std::atomic<int> working_{0};
  std::atomic<bool> running_{false};
  std::atomic<bool> failed_{false};
  bool open_ = false;
  bool closing_ = false;
};

}  // namespace kertile
