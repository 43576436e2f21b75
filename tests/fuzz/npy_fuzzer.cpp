// A .npy file is refused, or gives a tensor or strings that survive being written and read.
#include <opdock/runtime.hpp>

#include "files/file.hpp"
#include "files/npy.hpp"
#include "fuzzer.hpp"

using namespace opdock;

namespace {

std::vector<std::byte> elements_of(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.byte_count());
  tensor.read(bytes);
  return bytes;
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Device device("reference");
  const tools::Path file(fuzz::scratch_file("array.npy", fuzz::as_text(data, size)));
  fuzz::succeeds([&] {
    const tools::StringArray array = tools::read_npy_strings(file);
    const std::string written = tools::to_npy(array.elements, {std::ssize(array.elements)});
    fuzz::insist(tools::parse_npy_strings(written).elements == array.elements,
                 "a string changed on its way through a file");
  });
  Tensor tensor;
  if (!fuzz::succeeds([&] { tensor = tools::read_npy(file, device); })) return 0;
  std::filesystem::remove(file);
  tools::write_file(file, tools::to_npy(tensor));
  const Tensor again = tools::read_npy(file, device);
  fuzz::insist(again.dtype() == tensor.dtype() && again.shape() == tensor.shape() &&
                   elements_of(again) == elements_of(tensor),
               "a tensor changed on its way through a file");
  return 0;
}
