#include "system.hpp"

#include <cstdlib>
#include <stdexcept>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace kertile::bench {
namespace {

std::invalid_argument not_opened(const std::string& reason) {
  return std::invalid_argument(reason + "; name a BLAS library with --blas");
}

}  // namespace

#ifdef _WIN32

void set_environment(const char* name, const char* value) { _putenv_s(name, value); }

void* open_library(const std::string& path) {
  void* library = LoadLibraryA(path.c_str());
  if (library != nullptr) return library;
  const DWORD error = GetLastError();
  throw not_opened("cannot open " + path + " (Windows error " + std::to_string(error) + ")");
}

void* find_symbol(void* library, const std::string& name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name.c_str()));
}

#else

void set_environment(const char* name, const char* value) { setenv(name, value, 1); }

void* open_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) throw not_opened(dlerror());
  return library;
}

void* find_symbol(void* library, const std::string& name) { return dlsym(library, name.c_str()); }

#endif

}  // namespace kertile::bench
