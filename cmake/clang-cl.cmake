# Makes Visual Studio compile with clang-cl, unless another toolset was asked for.
if(NOT CMAKE_GENERATOR_TOOLSET)
  set(CMAKE_GENERATOR_TOOLSET ClangCL)
endif()
