#include "simd/dispatch.hpp"

#include <atomic>
#include <stdexcept>

namespace kertile {
namespace {

std::vector<const Loops*> runnable() {
  std::vector<const Loops*> tables = {&baseline_loops};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return tables;
  tables.push_back(&avx2_loops);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    tables.push_back(&avx512_loops);
  }
#endif
  return tables;
}

std::atomic<const Loops*>& current() {
  static std::atomic<const Loops*> table{runnable().back()};
  return table;
}

}  // namespace

const Loops& loops() { return *current(); }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Loops* table : runnable()) names.emplace_back(table->name);
  return names;
}

void use_instruction_set(const std::string& name) {
  for (const Loops* table : runnable()) {
    if (name != table->name) continue;
    current() = table;
    return;
  }
  throw std::invalid_argument("this processor has no instruction set '" + name + "'");
}

}  // namespace kertile
