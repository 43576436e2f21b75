// Computes on the device that the command line names: sample-choose-device cuda,cpu
#include <iostream>
#include <opdock/opdock.hpp>

int main(int argc, char** argv) {
  try {
    opdock::Device dev(argc > 1 ? argv[1] : "auto");
    auto a = opdock::tensor({1.f, 2.f, 3.f}, dev);
    auto b = opdock::softmax(a * a + 1, -1);
    std::cout << b << "\n" << opdock::call("add", {a, b}) << "\n";
    std::cout << opdock::explain("softmax", {a});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
