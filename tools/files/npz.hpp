// NumPy's .npz files: zip archives of .npy files, compressed or not.
#pragma once

#include <memory>
#include <opdock/cpp/tensor.hpp>
#include <string>
#include <vector>

#include "files/npy.hpp"

namespace opdock::tools {

/// An array is unpacked only when it is read. Errors name the file.
class NpzFile {
 public:
  explicit NpzFile(const Path& path);
  ~NpzFile();

  /// Of the arrays, sorted.
  std::vector<std::string> names() const;
  /// `name` is one of those.
  Tensor read(const std::string& name, Device device);
  StringArray read_strings(const std::string& name);

 private:
  class Archive;

  std::string path_;
  std::unique_ptr<Archive> archive_;
};

}  // namespace opdock::tools
