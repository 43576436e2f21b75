#include "inputs/tensor_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <opdock/onnx.hpp>

#include "files/npy.hpp"
#include "files/npz.hpp"

namespace opdock::tools {

bool is_npz(const Path& path) { return path.extension() == ".npz"; }

Tensor read_tensor_file(const Path& path, const std::string& name, Device device) {
  if (path.extension() == ".pb") return read_onnx_tensor(path, device);
  if (!is_npz(path)) return read_npy(path, device);
  NpzFile archive(path);
  const std::vector<std::string> names = archive.names();
  if (names.size() == 1) return archive.read(names[0], device);
  if (std::ranges::binary_search(names, name)) return archive.read(name, device);
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("{0}: it has no array named '{1}', but '{2}'; write it with "
                          "numpy.savez(file, {1}=array)",
                          path.string(), name, fmt::join(names, "', '")));
}

}  // namespace opdock::tools
