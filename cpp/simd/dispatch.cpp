#include "simd/dispatch.hpp"

#include <atomic>
#include <stdexcept>

namespace kertile {
namespace {

#ifdef __x86_64__
// The processor is asked directly, because __builtin_cpu_supports needs a library that clang-cl
// does not link.
struct Registers {
  unsigned eax, ebx, ecx, edx;
};

Registers cpuid(unsigned leaf) {
  Registers out{};
  __asm__("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(0));
  return out;
}

// The registers that the operating system keeps for each thread. Volatile, so that it stays behind
// the test for OSXSAVE, without which it faults.
unsigned saved_state() {
  unsigned low = 0;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

bool has_all(unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; }

bool has_avx2() {
  constexpr unsigned kFma = 1U << 12, kOsxsave = 1U << 27, kAvx = 1U << 28, kAvx2 = 1U << 5;
  constexpr unsigned kYmmState = 0x06;
  return cpuid(0).eax >= 7 && has_all(cpuid(1).ecx, kFma | kOsxsave | kAvx) &&
         has_all(cpuid(7).ebx, kAvx2) && has_all(saved_state(), kYmmState);
}

bool has_avx512() {
  constexpr unsigned kF = 1U << 16, kDq = 1U << 17, kBw = 1U << 30, kVl = 1U << 31;
  constexpr unsigned kZmmState = 0xe0;
  return has_avx2() && has_all(cpuid(7).ebx, kF | kDq | kBw | kVl) &&
         has_all(saved_state(), kZmmState);
}
#endif

std::vector<const Loops*> runnable() {
  std::vector<const Loops*> tables = {&baseline_loops};
#ifdef __x86_64__
  if (has_avx2()) tables.push_back(&avx2_loops);
  if (has_avx512()) tables.push_back(&avx512_loops);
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
