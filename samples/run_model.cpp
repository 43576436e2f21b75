// Runs an ONNX model on an image made here: sample-run-model tools/demo/digits.onnx [DEVICE]
#include <iostream>
#include <opdock/onnx.hpp>
#include <opdock/opdock.hpp>

namespace {

constexpr std::string_view drawing =
    "  ##### "
    "     ## "
    "     #  "
    "  ##### "
    "    ##  "
    "   ##   "
    "   #    "
    "  ##    ";

void classify(const char* file, opdock::Device device) {
  const opdock::Model model(file, {.device = device, .fallback = opdock::Fallback::error});
  for (const od_model_port* input : model.inputs()) std::cout << input->text << "\n";

  std::vector<float> pixels;
  for (const char mark : drawing) pixels.push_back(mark == '#' ? 1 : 0);
  const auto odds = model.run({{"images", opdock::tensor(pixels, {1, 1, 8, 8}, device)}})[0];
  std::cout << odds << "\nIt is a " << opdock::argmax(odds).item<int64_t>() << ".\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: sample-run-model digits.onnx [DEVICE]\n";
    return 2;
  }
  try {
    classify(argv[1], opdock::Device(argc > 2 ? argv[2] : "auto"));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
