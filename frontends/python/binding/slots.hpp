// The tensor's type slots, which Python calls without looking up a name or parsing arguments.
#pragma once

#include <vector>

#include "boundary.hpp"

namespace opdock::python {

void add_arithmetic_slots(std::vector<PyType_Slot>& slots);
void add_buffer_slots(std::vector<PyType_Slot>& slots);

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace opdock::python
