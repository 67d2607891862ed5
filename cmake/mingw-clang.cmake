# Cross-compiles for Windows on x86-64, with Debian's Clang and MinGW-w64 libraries.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_COMPILER_TARGET x86_64-w64-mingw32)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -fuse-ld=lld)
# The C++ library is GCC 12's: it emulates thread-local storage, and calls its deprecated functions.
set(CMAKE_CXX_FLAGS_INIT "-femulated-tls -Wno-deprecated-declarations")
