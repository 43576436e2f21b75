// OPDOCK_DUMP.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <opdock/opdock.hpp>

#include "mocks/mock_devices.hpp"
#include "support/scoped_variable.hpp"

using namespace opdock;
using test::open;

namespace {

/// The files for the one plan that `prepare` makes, by their names without the plan's number.
std::map<std::string, std::string> dumped_by(const std::function<void()>& prepare) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("opdock-dump-" + std::to_string(getpid()));
  const test::ScopedVariable dump("OPDOCK_DUMP", (folder / "new").c_str());
  prepare();
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "new")) {
    const std::string name = entry.path().stem().string();
    std::getline(std::ifstream(entry.path()), files[name.substr(name.find('-') + 1)], '\0');
  }
  std::filesystem::remove_all(folder);
  return files;
}

}  // namespace

TEST_CASE("a dump shows the graph after each pass") {
  const Device device = open("reference");
  Recorder recorder;
  const Tensor x = recorder.input("x", {1, 2});
  const Tensor weights = zeros({2, 2}, DType::f32, device);
  recorder.label("layer");
  const Tensor y = relu(matmul(x, weights)) + relu(matmul(x, weights));
  recorder.label("");
  sum(x, {-1});
  auto files = dumped_by([&] { recorder.prepare({y}, {device}); });
  CHECK(files["00-recorded"].ends_with("%7 = sum(%0, axes=[1]) : f32[1]\n"));
  CHECK(files["01-dce"].find("sum") == std::string::npos);
  CHECK(files["03-cse"] ==
        "%0 = input \"x\" : f32[1, 2]\n"
        "%1 = constant : f32[2, 2]\n"
        "%2 = matmul(%0, %1) : f32[1, 2]  # layer\n"
        "%3 = relu(%2) : f32[1, 2]  # layer\n"
        "%6 = add(%3, %3) : f32[1, 2]  # layer\n"
        "output %6\n");
  CHECK(files["09-fuse_epilogues"].find("%3 = fused_matmul(%0, %1, activation=relu)") !=
        std::string::npos);
  CHECK(files.rbegin()->first == "13-lower");
}

TEST_CASE("a dump shows the pieces of a call, and their regions") {
  Recorder recorder;
  const Tensor x = recorder.input("x", {2});
  const Tensor y = x + recorder.input("n", {2}, DType::f16);
  auto files = dumped_by([&] { recorder.prepare({y}, {open("regional")}); });
  CHECK(files["14-partition"].find("%2 = add(%0, %1) : f32[2]\n"
                                   "  %3 = cast(%1, dtype=f32) : f32[2] in region 1\n"
                                   "  %4 = add(%0, %3) : f32[2] in region 1\n") !=
        std::string::npos);
}

TEST_CASE("a dump that cannot be written is an error that names the variable") {
  const test::ScopedVariable dump("OPDOCK_DUMP", "/dev/null/folder");
  Recorder recorder;
  CHECK_FAILS(recorder.prepare({recorder.input("x", {})}, {open("reference")}), "OPDOCK_DUMP");
}
