#include "losses/registry.hpp"

#include <map>
#include <stdexcept>

#include "losses/asymmetric_squared.hpp"
#include "losses/pinball.hpp"

namespace kertile {

Loss make_loss(const std::string& name, double level, double tube) {
  const std::map<std::string, Loss (*)(double)> losses = {
      {"expectile", asymmetric_squared},
      {"quantile", pinball},
  };
  const auto found = losses.find(name);
  if (found == losses.end()) throw std::invalid_argument("unknown loss '" + name + "'");
  const bool valid = level > 1e-100 && level < 1 && tube >= 0;
  if (!valid) throw std::invalid_argument("a level must lie in (0, 1), and a tube be at least 0");
  Loss loss = found->second(level);
  loss.tube = tube;
  return loss;
}

}  // namespace kertile
