// Which of a level's scored grid points is taken.
#pragma once

#include "selection/validator.hpp"

namespace kertile {

// The usable score of least validation loss.
const Score& least_loss(const Validator& validator, Index level);

// The smoothest score that validation cannot tell from `best`, at the quantile `tau`.
//
// A fitted quantile passes through about as many rows as it has degrees of freedom, and fresh rows
// then fall outside it too often. A few rows in the tail cannot show that, so the least loss is
// often a rough curve's luck. Smoother means a higher loss on the training rows.
const Score& smoothest_rival(const Validator& validator, const Score& best, double tau);

}  // namespace kertile
