#include "support/matrix.hpp"

#include <cstdlib>
#include <new>

#ifdef _WIN32
#include <malloc.h>
#else
#include <sys/mman.h>
#endif

namespace kertile {

constexpr std::size_t kCacheLine = 64;

#ifdef _WIN32

void* allocate(std::size_t bytes) {
  void* memory = _aligned_malloc(bytes, kCacheLine);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void release(void* memory) { _aligned_free(memory); }

#else

void* allocate(std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  const bool large = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? kHugePage : kCacheLine, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  // Faulting a kernel matrix in by small pages takes longer than computing it.
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void release(void* memory) { std::free(memory); }

#endif

}  // namespace kertile
