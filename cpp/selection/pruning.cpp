#include "selection/pruning.hpp"

#include <algorithm>
#include <iterator>

#include "losses/loss.hpp"

namespace kertile {
namespace {

// Relative changes in the validation loss below this are noise.
constexpr double kNoise = 0.002;

double rise(Profile::const_iterator from, Profile::const_iterator to) {
  return (to->second.loss - from->second.loss) / nonzero(std::abs(from->second.loss));
}

// The loss climbs steeply at narrow widths and levels off for ever at wide ones, which are also the
// costly ones. So the narrow end is always extended, and the wide end only after a clear gain.
std::optional<Move> beyond(Profile::const_iterator end, Profile::const_iterator inner) {
  const int gap = end->first - inner->first;
  const double gain = rise(end, inner) / std::abs(gap);
  if (gain <= (gap > 0 ? 5 * kNoise : 0.1 * kNoise)) return std::nullopt;
  const int stride = gain > 0.06 ? 2 : 1;
  const int place = end->first + (gap > 0 ? stride : -stride);
  return std::abs(place) <= kWidthReach ? std::optional(Move{place, gain}) : std::nullopt;
}

}  // namespace

Profile::const_iterator best_of(const Profile& profile) {
  return std::min_element(profile.begin(), profile.end(), [](const auto& a, const auto& b) {
    return a.second.loss < b.second.loss;
  });
}

std::optional<Move> next_move(const Profile& profile) {
  const auto best = best_of(profile);
  const int place = best->first;
  if (profile.size() == 1) return Move{place - 1, HUGE_VAL};
  if (best == profile.begin()) return beyond(best, std::next(best));
  if (std::next(best) == profile.end()) return beyond(best, std::prev(best));
  // The parabola through the best and its neighbours has a slope there, which says what a
  // step to either side might gain.
  const double left = std::prev(best)->first - place;
  const double right = std::next(best)->first - place;
  const double left_slope = rise(best, std::prev(best)) / left;
  const double curvature = (rise(best, std::next(best)) / right - left_slope) / (right - left);
  const double slope = left_slope - curvature * left;
  for (const int side : {-1, 1}) {
    const double hope = -side * slope;
    if (hope > 3 * kNoise && profile.count(place + side) == 0) return Move{place + side, hope};
  }
  return std::nullopt;
}

int expected_step(const Profile& profile, int place) {
  if (profile.empty()) return 2;
  const auto nearest =
      std::min_element(profile.begin(), profile.end(), [&](const auto& a, const auto& b) {
        return std::abs(a.first - place) < std::abs(b.first - place);
      });
  // A wider kernel wants a smaller λ, but narrow ones all want about the origin's.
  const int known = nearest->second.step;
  const int step = std::max(known + place - nearest->first, std::min(known, 1));
  return std::clamp(step, kFirstStep + 1, kLastStep);
}

double PathWatch::hope_after(double loss) {
  const double last = last_;
  last_ = loss;
  if (last == HUGE_VAL) return HUGE_VAL;
  const double gain = (last - loss) / nonzero(std::abs(loss));
  // The gains still to come, as a multiple of this one: few, once they have begun to shrink.
  const double prospect = gain < 0.7 * last_gain_ ? 1 : 2;
  // A gain that has shrunk to noise ends the path. One that starts as noise may be a plateau.
  const bool levelled = gain < 3 * kNoise && (gain < last_gain_ || ++idle_ == 2);
  last_gain_ = gain;
  if (levelled || !(gain > -0.25 * kNoise)) return 0;
  if (loss < record_) return std::max(prospect * gain, kNoise);
  return std::max(prospect * gain - kNoise - (loss - record_) / nonzero(std::abs(record_)), 0.0);
}

}  // namespace kertile
