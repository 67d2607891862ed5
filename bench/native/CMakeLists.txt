# kertile-bench opens its BLAS at run time. By default that is the OpenBLAS in SciPy's wheel, which
# is the one that the Python package runs on, or else the system's.
if(NOT KERTILE_BLAS)
  find_package(Python COMPONENTS Interpreter QUIET)
  file(TO_CMAKE_PATH "${Python_SITEARCH}" packages)
  file(GLOB scipy_blas "${packages}/scipy.libs/libscipy_openblas*")
  list(APPEND scipy_blas "libopenblas${CMAKE_SHARED_LIBRARY_SUFFIX}")
  list(GET scipy_blas 0 KERTILE_BLAS)
endif()

add_executable(kertile-bench
  dataset.cpp hot_loops.cpp jobs.cpp main.cpp options.cpp report.cpp system.cpp)
# The macros of windows.h would reach the other files.
set_source_files_properties(system.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(kertile-bench PRIVATE KERTILE_BLAS="${KERTILE_BLAS}")
target_link_libraries(kertile-bench PRIVATE kertile_core ${CMAKE_DL_LIBS})
set_target_properties(kertile-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
