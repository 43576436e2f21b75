// One tensor from a file of any format that the command reads.
#pragma once

#include <opdock/cpp/tensor.hpp>

#include "files/npz.hpp"

namespace opdock::tools {

bool is_npz(const Path& path);
/// The name of the array that serves for `name`, in the archive at `path`.
std::string array_for(const NpzFile& archive, const Path& path, const std::string& name);

/// The suffix decides: .npz, .pb for ONNX's TensorProto, and otherwise .npy, as for a pipe. Of an
/// archive it reads the array called `name`, or the only one. A .pb file of a narrow float is
/// refused, unless that is `narrow_type` (see od_model_port).
Tensor read_tensor_file(const Path& path, const std::string& name, Device device,
                        std::string_view narrow_type = "");

}  // namespace opdock::tools
