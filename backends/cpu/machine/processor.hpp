// Facts about the hardware, for people.
#pragma once

#include <cstdint>
#include <string>

namespace opdock::cpu {

std::string processor_name();

/// In bytes; 0 if unknown.
uint64_t physical_memory();

}  // namespace opdock::cpu
