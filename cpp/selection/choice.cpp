#include "selection/choice.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

namespace kertile {
namespace {

// A rival may be worse by this many standard errors, divided by the rows expected in the tail. With
// many such rows the least loss covers well, and further smoothing only costs accuracy.
constexpr double kTailErrors = 9;
constexpr double kMostErrors = 2;  // The usual bar for a real difference.
// A loss that is higher by this share is worse, however much its rows scatter.
constexpr double kMostExcess = 0.25;

}  // namespace

const Score& least_loss(const Validator& validator, Index level) {
  const auto rank = [](const Score& of) { return std::pair(!of.usable, of.tame_loss); };
  const Score* best = nullptr;
  for (const Score& score : validator.scores()) {
    if (score.level == level && (best == nullptr || rank(score) < rank(*best))) best = &score;
  }
  if (best == nullptr) throw std::logic_error("a level has no score");
  return *best;
}

const Score& smoothest_rival(const Validator& validator, const Score& best, double tau) {
  const double tail_rows = validator.effective_rows() * std::min(tau, 1 - tau);
  const double errors = std::min(kTailErrors / tail_rows, kMostErrors);
  const Score* chosen = &best;
  for (const Score& score : validator.scores()) {
    if (score.level != best.level || !score.usable) continue;
    const double excess = score.tame_loss - best.tame_loss;
    if (score.training_loss > chosen->training_loss &&
        excess <= kMostExcess * std::abs(best.tame_loss) &&
        excess <= errors * validator.standard_error(score, best)) {
      chosen = &score;
    }
  }
  return *chosen;
}

}  // namespace kertile
