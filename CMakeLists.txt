cmake_minimum_required(VERSION 3.20)

# Ahead of project(), which on Windows would choose Debug and Microsoft's compiler.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
if(CMAKE_GENERATOR MATCHES "^Visual Studio" AND NOT CMAKE_TOOLCHAIN_FILE)
  set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_LIST_DIR}/cmake/clang-cl.cmake")
endif()
project(kertile LANGUAGES CXX)

# Microsoft's compiler has no vector extensions, and MinGW's GCC spills AVX registers to a stack
# that it has not aligned for them, which crashes.
if(WIN32 AND NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "On Windows kertile needs Clang, not ${CMAKE_CXX_COMPILER_ID}. Install "
    "Visual Studio's \"C++ Clang tools for Windows\", and set CXX=clang-cl if you build with Ninja.")
endif()

option(KERTILE_PYTHON "Build the Python extension" OFF)
option(KERTILE_BENCH "Build kertile-bench" ON)
option(KERTILE_CHECK "Build kertile-check, which tests the core without Python" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Sets `variable` to GCC's options as the compiler takes them. clang-cl needs a prefix on each.
function(gcc_options variable)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND "/clang:")
  endif()
  set(${variable} ${ARGN} PARENT_SCOPE)
endfunction()

gcc_options(options -Wall -Wextra -Wno-psabi -fno-math-errno -fno-trapping-math)
add_compile_options(${options})

# Python for Windows brings no C++ runtime, and the one that another package loaded may be too old.
set(CMAKE_MSVC_RUNTIME_LIBRARY "MultiThreaded$<$<CONFIG:Debug>:Debug>")
if(MINGW)
  add_link_options(-static)
endif()
find_package(Threads REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS
  cpp/support/*.cpp cpp/losses/*.cpp cpp/kernels/*.cpp cpp/solvers/*.cpp cpp/selection/*.cpp
  cpp/ridge/*.cpp cpp/series/*.cpp)
add_library(kertile_core STATIC ${core_sources} cpp/simd/dispatch.cpp)
target_include_directories(kertile_core PUBLIC cpp)
target_link_libraries(kertile_core PUBLIC Threads::Threads)

# With CMAKE_UNITY_BUILD each folder is one file, so private names must differ only within a folder.
set_target_properties(kertile_core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS core_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# The hot loops, once for each instruction set. Never -ffast-math, which breaks the exponential
# and swallows NaN, nor -march=native, which ties a wheel to the machine that built it.
function(add_loops name)
  add_library(loops_${name} OBJECT cpp/simd/loops.cpp)
  target_include_directories(loops_${name} PRIVATE cpp)
  target_compile_definitions(loops_${name} PRIVATE KERTILE_LOOPS=${name}_loops)
  gcc_options(options -fopenmp-simd -ffp-contract=fast ${ARGN})
  target_compile_options(loops_${name} PRIVATE ${options})
  target_sources(kertile_core PRIVATE $<TARGET_OBJECTS:loops_${name}>)
endfunction()

add_loops(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" KERTILE_X86_64)
if(KERTILE_X86_64)
  add_loops(avx2 -mavx2 -mfma)
  add_loops(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
endif()

if(KERTILE_PYTHON)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE kertile_core)
  # Most of a binding's compilation goes on pybind11, so by default they are compiled as one file.
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(_core PROPERTIES UNITY_BUILD ON)
  endif()
  install(TARGETS _core DESTINATION kertile)
endif()

if(KERTILE_BENCH)
  add_subdirectory(bench/native)
endif()

if(KERTILE_CHECK)
  add_executable(kertile-check tests/cpp/check.cpp)
  target_link_libraries(kertile-check PRIVATE kertile_core)
endif()
