// The simulator is linked into this program, so that its pinned memory can be searched.
#include "runtime/pinned.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <string_view>

#include "host/machine.hpp"

TEST_CASE("downloads pass through one pinned buffer") {
  const auto pinned_blocks_with = [](std::string_view text) {
    return std::ranges::count_if(gpusim::machine().allocations, [&](const auto& entry) {
      const auto& [owner, memory] = entry.second;
      const std::string_view content(reinterpret_cast<const char*>(memory->data()), memory->size());
      return owner == gpusim::the_host && content.starts_with(text);
    });
  };
  constexpr std::string_view text = "on its way to the host";
  void* source = nullptr;
  REQUIRE(cudaMalloc(&source, text.size()) == cudaSuccess);
  REQUIRE(cudaMemcpy(source, text.data(), text.size(), cudaMemcpyHostToDevice) == cudaSuccess);
  CHECK(pinned_blocks_with(text) == 0);
  opdock::gpu::DownloadBuffers buffers;
  for (int round = 0; round < 2; ++round) {
    std::string target(text.size(), ' ');
    buffers.download(nullptr, reinterpret_cast<std::byte*>(target.data()),
                     static_cast<const std::byte*>(source), text.size());
    CHECK(target == text);
    CHECK(pinned_blocks_with(text) == 1);
  }
  CHECK(cudaFree(source) == cudaSuccess);
}
