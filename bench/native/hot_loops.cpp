#include <cstring>
#include <stdexcept>

#include "support/blas.hpp"
#include "support/inverse.hpp"
#include "timings.hpp"

namespace kertile::bench {
namespace {

constexpr Index kMostRows = 4096;  // The loops' rates have settled by then.
constexpr Index kColumns = 25;     // Five levels of five folds.

struct Ceiling {
  std::string name;
  std::string unit;
  double rate;
};

template <class T>
Ceiling gemm_ceiling(const std::string& name) {
  constexpr Index kSize = 960;
  const Matrix<T> a(kSize, kSize);
  Matrix<T> c(kSize, kSize);
  const double seconds = best_seconds(
      [&] { Blas<T>::gemm(1, a.view(), Form::kPlain, a.view(), Form::kTransposed, 1, c.view()); });
  return {name, "GFLOP/s", 2.0 * kSize * kSize * kSize / seconds};
}

// The C library's search for a byte that is not there reads as fast as anything can.
Ceiling read_ceiling(Index rows) {
  const Matrix<float> zeros(rows, rows);
  const auto bytes = static_cast<std::size_t>(zeros.bytes());
  const double seconds = best_seconds([&] {
    const float* volatile memory = zeros[0];
    if (std::memchr(memory, 1, bytes) != nullptr) throw std::logic_error("memory is not zero");
  });
  return {"reading the matrix", "GB/s", zeros.bytes() / seconds};
}

class HotLoops {
 public:
  HotLoops(const Task& task, const Options& options)
      : gram_(task.points.slice(0, std::min(task.points.rows, kMostRows)), task.kernel,
              options.width),
        rows_(gram_.size()),
        entries_(static_cast<double>(rows_ * rows_)),
        sgemm_(gemm_ceiling<float>("sgemm")),
        dgemm_(gemm_ceiling<double>("dgemm")),
        memory_(read_ceiling(rows_)) {}

  std::vector<std::vector<Cell>> run() {
    // Three operations for each feature, and about 22 for the exponential.
    const double per_value = 3 * static_cast<double>(gram_.points().cols) + 22;
    add("kernel values", per_value * entries_, dgemm_, [&] { gram_.fill(kernel_, team_); });
    add_products("add_products, 1 column", 1, sizeof(float) * entries_, memory_);
    add_products("add_products, 25 columns", kColumns, 2 * kColumns * entries_, sgemm_);
    add_inverse<float>("invert_spd, single", sgemm_);
    add_inverse<double>("invert_spd, double", dgemm_);
    add_smo_passes();
    return lines_;
  }

 private:
  template <class Work>
  void add(const std::string& name, double amount, const Ceiling& ceiling, const Work& work) {
    const double rate = amount / best_seconds(work);
    lines_.push_back(
        {name, ceiling.unit, rate / 1e9, ceiling.name, ceiling.rate / 1e9, rate / ceiling.rate});
  }

  void add_products(const std::string& name, Index count, double amount, const Ceiling& ceiling) {
    const Matrix<float> columns(count, rows_);
    Matrix<float> out(count, rows_);
    add(name, amount, ceiling, [&] {
      typed_loops<float>().add_products(kernel_.view(), nullptr, columns.view(), out.view());
    });
  }

  // The inverse is positive definite too, so each run can start from the last one's result.
  template <class T>
  void add_inverse(const std::string& name, const Ceiling& ceiling) {
    Matrix<T> matrix(rows_, rows_);
    copy(kernel_.view(), matrix.view());
    for (Index i = 0; i < rows_; ++i) matrix[i][i] += static_cast<T>(rows_) / 100;
    add(name, entries_ * static_cast<double>(rows_), ceiling, [&] {
      if (!invert_spd(matrix.view(), team_)) throw std::logic_error("the inversion failed");
    });
  }

  // Each pass brings in one kernel row that is not in the processor's cache, as in a real step.
  void add_smo_passes() {
    Matrix<float> state(3, rows_);
    std::copy_n(kernel_[0], rows_, state[0]);
    std::fill_n(state[1], rows_, 1.0F);
    std::fill_n(state[2], rows_, -1.0F);
    const Coordinates<float> set{state[0], state[1], state[2], nullptr, rows_};
    const TypedLoops<float>& passes = typed_loops<float>();
    const auto on_each_row = [&](const std::string& name, const auto& pass) {
      add(name, sizeof(float) * entries_, memory_, [&] {
        for (Index i = 0; i < rows_; ++i) pass(kernel_[i * 7919 % rows_]);
      });
    };
    on_each_row("SMO, find_partner",
                [&](const float* row) { passes.find_partner(set, row, 0.1F, 0.5F); });
    on_each_row("SMO, descend",
                [&](const float* row) { passes.descend(set, kernel_[0], 1e-6F, row, -1e-6F); });
  }

  Team team_{1};
  Gram gram_;
  Index rows_;
  double entries_;
  Ceiling sgemm_;
  Ceiling dgemm_;
  Ceiling memory_;
  Matrix<float> kernel_;
  std::vector<std::vector<Cell>> lines_;
};

}  // namespace

Table time_loops(const Task& task, const Options& options) {
  Table table{"loops", {"loop", "unit", "rate", "ceiling", "ceiling_rate", "share"}, {}};
  if (options.wants("loops")) table.rows = HotLoops(task, options).run();
  return table;
}

}  // namespace kertile::bench
