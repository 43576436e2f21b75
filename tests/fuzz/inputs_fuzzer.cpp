// An .npz or .pb file is refused, or gives tensors. One that is converted keeps its values.
#include <opdock/runtime.hpp>

#include "files/npz.hpp"
#include "fuzzer.hpp"
#include "inputs/input_dtype.hpp"
#include "inputs/tensor_file.hpp"

using namespace opdock;

namespace {

void convert_to_each_dtype(const Tensor& tensor) {
  for (const NamedDType& named : all_dtypes) {
    Tensor converted;
    if (!fuzz::succeeds(
            [&] { converted = tools::convert_input(tensor, named.dtype, "x", nullptr); }))
      continue;
    fuzz::insist(converted.dtype() == named.dtype && converted.shape() == tensor.shape(),
                 "a converted input has the wrong layout");
    fuzz::insist(
        fuzz::succeeds([&] { tools::convert_input(converted, tensor.dtype(), "x", nullptr); }),
        "a converted input has a value that its first dtype lacks");
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Device device = [] {
    fuzz::scratch_file("data", std::string(256, '\1'));
    return Device("reference");
  }();
  const std::string_view content = fuzz::as_text(data, size);
  fuzz::succeeds([&] {
    if (content.starts_with("PK")) {
      tools::NpzFile archive(fuzz::scratch_file("arrays.npz", content));
      for (const std::string& name : archive.names())
        convert_to_each_dtype(archive.read(name, device));
    } else {
      convert_to_each_dtype(
          tools::read_tensor_file(fuzz::scratch_file("tensor.pb", content), "x", device));
    }
  });
  return 0;
}
