#include "inputs/tensor_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <opdock/onnx.hpp>

#include "files/npy.hpp"

namespace opdock::tools {

bool is_npz(const Path& path) { return path.extension() == ".npz"; }

Tensor read_tensor_file(const Path& path, const std::string& name, Device device,
                        std::string_view narrow_type) {
  if (path.extension() == ".pb") {
    const std::u8string text = path.u8string();
    const char* stored = "";
    check(od_onnx_read_narrow_type(reinterpret_cast<const char*>(text.c_str()), &stored));
    if (*stored == '\0' || stored == narrow_type) return read_onnx_tensor(path, device);
    throw Error(OD_INVALID_ARGUMENT,
                fmt::format("{}: it holds {}, which '{}' does not take; convert the array first",
                            path.string(), stored, name));
  }
  if (!is_npz(path)) return read_npy(path, device);
  NpzFile archive(path);
  return archive.read(array_for(archive, path, name), device);
}

std::string array_for(const NpzFile& archive, const Path& path, const std::string& name) {
  const std::vector<std::string> names = archive.names();
  if (names.size() == 1) return names[0];
  if (std::ranges::binary_search(names, name)) return name;
  throw Error(OD_INVALID_ARGUMENT,
              fmt::format("{0}: it has no array named '{1}', but '{2}'; write it with "
                          "numpy.savez(file, {1}=array)",
                          path.string(), name, fmt::join(names, "', '")));
}

}  // namespace opdock::tools
