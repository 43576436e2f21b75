// A model's inputs and outputs of any kind, from Python's objects and back.
#pragma once

#include <opdock/onnx_value.hpp>

#include "boundary.hpp"

namespace opdock::python {

/// Call it once, before the others.
void find_numpy();

/// Leaves out the entries that are None. A tensor, a small array or an array of str is taken as it
/// is. For anything else, `convert(name, object)` must give a tensor or an array, a list of
/// them for a sequence, or a tuple of the keys and the values of a map.
NamedValues values_in(const nb::dict& inputs, nb::handle convert, Device host);

/// Strings become arrays of str. Other tensors stay tensors if `to_array` is None, and else become
/// arrays, the large ones through that function.
nb::object to_python(const ModelValue& value, nb::handle to_array);

}  // namespace opdock::python
