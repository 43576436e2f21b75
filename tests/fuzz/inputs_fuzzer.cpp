// An .npz, .pb or .json file is refused, or gives values. A converted tensor keeps its elements.
#include <opdock/runtime.hpp>

#include "files/npz.hpp"
#include "fuzzer.hpp"
#include "inputs/input_dtype.hpp"
#include "inputs/tensor_file.hpp"
#include "inputs/value_file.hpp"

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

/// As strings, sequences, maps and optionals of every form.
void read_for_each_port(const tools::Path& file, Device device) {
  od_model_port port{};
  port.struct_size = sizeof(port);
  port.name = port.text = "x";
  port.narrow_type = "";
  for (const od_model_value_kind kind :
       {OD_MODEL_VALUE_TENSOR, OD_MODEL_VALUE_SEQUENCE, OD_MODEL_VALUE_MAP}) {
    for (uint32_t form = 0; form < 4; ++form) {
      port.kind = kind;
      port.has_strings = form % 2;
      (kind == OD_MODEL_VALUE_MAP ? port.has_string_keys : port.is_optional) = form / 2;
      fuzz::succeeds([&] {
        const ModelValue value = tools::read_value_file(file, port, device);
        for (size_t i = 0; value.has_strings && i < value.tensors.size(); ++i)
          value.string_elements(i);
      });
    }
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Device device = [] {
    fuzz::scratch_file("data", std::string(256, '\1'));
    return Device("reference");
  }();
  const std::string_view content = fuzz::as_text(data, size);
  const bool is_archive = content.starts_with("PK");
  const tools::Path file(fuzz::scratch_file(is_archive ? "arrays.npz" : "value.pb", content));
  read_for_each_port(file, device);
  fuzz::succeeds([&] {
    if (is_archive) {
      tools::NpzFile archive(file);
      for (const std::string& name : archive.names())
        convert_to_each_dtype(archive.read(name, device));
    } else {
      convert_to_each_dtype(tools::read_tensor_file(file, "x", device));
    }
  });
  return 0;
}
