cmake_minimum_required(VERSION 3.20)
project(kertile LANGUAGES CXX)

option(KERTILE_PYTHON "Build the Python extension" OFF)
option(KERTILE_BENCH "Build kertile-bench" ON)
option(KERTILE_CHECK "Build kertile-check, which tests the core without Python" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-psabi -fno-math-errno -fno-trapping-math)
find_package(Threads REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS
  cpp/support/*.cpp cpp/losses/*.cpp cpp/kernels/*.cpp cpp/solvers/*.cpp cpp/selection/*.cpp
  cpp/ridge/*.cpp cpp/series/*.cpp)
add_library(kertile_core STATIC ${core_sources} cpp/simd/dispatch.cpp)
target_include_directories(kertile_core PUBLIC cpp)
target_link_libraries(kertile_core PUBLIC Threads::Threads)

# The hot loops, once for each instruction set. Never -ffast-math, which breaks the exponential
# and swallows NaN, nor -march=native, which ties a wheel to the machine that built it.
function(add_loops name)
  add_library(loops_${name} OBJECT cpp/simd/loops.cpp)
  target_include_directories(loops_${name} PRIVATE cpp)
  target_compile_definitions(loops_${name} PRIVATE KERTILE_LOOPS=${name}_loops)
  target_compile_options(loops_${name} PRIVATE -fopenmp-simd -ffp-contract=fast ${ARGN})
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
  install(TARGETS _core DESTINATION kertile)
endif()

if(KERTILE_BENCH)
  add_subdirectory(bench/native)
endif()

if(KERTILE_CHECK)
  add_executable(kertile-check tests/cpp/check.cpp)
  target_link_libraries(kertile-check PRIVATE kertile_core)
endif()
