// The rules by which the pruned search decides, for one level, what is worth solving next.
#pragma once

#include <cmath>
#include <map>
#include <optional>

namespace kertile {

// How far the lattices reach. Steps along λ go downwards, and places along the width upwards.
constexpr int kFirstStep = -12;
constexpr int kLastStep = 13;
constexpr int kWidthReach = 20;

// The best point on the path at one width.
struct PathBest {
  double loss = HUGE_VAL;
  int step = 0;
};

// By the width's place on its axis.
using Profile = std::map<int, PathBest>;

Profile::const_iterator best_of(const Profile& profile);

// A hope is an optimistic guess at the share of a level's least loss that a move would save.
struct Move {
  int place;
  double hope;
};

// Beyond the end of the profile if the best is there, or between the best and a distant neighbour.
std::optional<Move> next_move(const Profile& profile);

// Where the best λ is likely to lie at a new width.
int expected_step(const Profile& profile, int place);

// Follows the validation loss along one path.
class PathWatch {
 public:
  // `record` is the least loss at any other width, and `last` the loss of the step before.
  explicit PathWatch(double record, double last = HUGE_VAL) : record_(record), last_(last) {}

  // For the next steps: 0 once the loss has turned or levelled off, or cannot beat the record.
  double hope_after(double loss);

 private:
  double record_;
  double last_;
  double last_gain_ = 0;
  int idle_ = 0;
};

}  // namespace kertile
