# Debian 12's plain `clang` is 14, which cannot compile the ranges of libstdc++.
find_program(CMAKE_C_COMPILER NAMES clang-22 clang REQUIRED)
find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++ REQUIRED)
