// One input of any kind from a file.
#pragma once

#include <opdock/onnx_value.hpp>

#include "files/npz.hpp"

namespace opdock::tools {

/// A tensor is read as read_tensor_file does, also one of strings. A sequence comes from .npz or
/// .pb, and a map from .json. Numbers keep the dtype that the file has.
ModelValue read_value_file(const Path& path, const od_model_port& port, Device device);

/// The array called `name`, as a tensor of what the port holds.
ModelValue read_archived_value(NpzFile& archive, const std::string& name, const od_model_port& port,
                               Device device);

}  // namespace opdock::tools
