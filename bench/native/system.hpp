// What differs between Windows and the other systems.
#pragma once

#include <string>

namespace kertile::bench {

void set_environment(const char* name, const char* value);

// A shared library, which stays open until the program ends. Throws std::invalid_argument.
void* open_library(const std::string& path);

// Null if the library has no such symbol.
void* find_symbol(void* library, const std::string& name);

}  // namespace kertile::bench
