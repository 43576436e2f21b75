// The demo of `./dev run`: reads ten handwritten digits with a small trained network.
#include <fmt/core.h>

#include <filesystem>
#include <iostream>
#include <opdock/onnx.hpp>

#include "files/npy.hpp"
#include "process/program.hpp"

namespace {

constexpr size_t side = 8;
constexpr size_t classes = 10;

void print_images(const std::vector<float>& pixels) {
  constexpr std::string_view inks = " .:+#";
  for (size_t row = 0; row < side; ++row) {
    std::string line = "      ";
    for (size_t start = row * side; start < pixels.size(); start += side * side) {
      line += ' ';
      for (size_t i = start; i < start + side; ++i)
        line += inks.at(static_cast<size_t>(pixels[i] * 4.5F));
    }
    std::cout << line << '\n';
  }
}

int classify(opdock::Device device) {
  const std::filesystem::path folder = opdock::core::from_utf8(OPDOCK_DEMO_FOLDER);
  const opdock::Model model(folder / "digits.onnx", {device});
  const opdock::NamedTensors inputs{
      {"images", opdock::tools::read_npy(folder / "images.npy", device)}};
  const std::vector<int64_t> labels =
      opdock::tools::read_npy(folder / "labels.npy", device).values<int64_t>();
  const std::vector<float> odds = model.run(inputs)[0].values<float>();

  std::cout << fmt::format("Reading {} digits on {} ({})\n\n", labels.size(), device.name(),
                           device.info().description);
  print_images(inputs.at("images").values<float>());
  std::string answers = "answer";
  std::string certainty = "odds  ";
  size_t right = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const std::span own = std::span(odds).subspan(i * classes, classes);
    const auto best = std::ranges::max_element(own);
    answers += fmt::format("{:^9}", best - own.begin());
    certainty += fmt::format("{:^9.3f}", *best);
    right += static_cast<size_t>(best - own.begin() == labels[i]);
  }
  std::cout << fmt::format("{}\n{}\n\n{} of {} are right.\n\n", answers, certainty, right,
                           labels.size())
            << model.prepare(inputs).explain();
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  opdock::tools::prepare_program();
  try {
    const std::vector<std::string> args(argv + 1, argv + argc);
    if (args.empty()) return classify(opdock::Device(""));
    if (args.size() == 2 && args[0] == "--device") return classify(opdock::Device(args[1]));
    if (args.size() == 1 && args[0].starts_with("--device="))
      return classify(opdock::Device(args[0].substr(args[0].find('=') + 1)));
    std::cerr << "usage: opdock-demo [--device D]\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "opdock-demo: " << error.what() << '\n';
    return 1;
  }
}
