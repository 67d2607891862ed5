#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "simd/loops.hpp"

namespace kertile {

// The loops in use: those of the widest instruction set that this processor has, by default.
const Loops& loops();

template <class T>
const TypedLoops<T>& typed_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return loops().single_loops;
  } else {
    return loops().double_loops;
  }
}

// Those that this processor can run, widest last.
std::vector<std::string> instruction_sets();

// For tests and benchmarks. Throws std::invalid_argument unless the processor can run it.
void use_instruction_set(const std::string& name);

}  // namespace kertile
