// Stands in for HIP's header of this name, whose groups lack partitions and votes before 7.0.
#pragma once

#include <hip/hip_version.h>

#if HIP_VERSION >= 70000000
#pragma GCC system_header
#include_next <hip/hip_cooperative_groups.h>
#elif defined(__HIP__)
#include "../hip_compat/groups.hpp"
#endif
