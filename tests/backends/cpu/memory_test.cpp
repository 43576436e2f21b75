#include <doctest/doctest.h>

#include <cstring>
#include <numeric>
#include <opdock/opdock.hpp>

#include "agreement.hpp"
#ifndef _WIN32
#include "support/mapped_floats.hpp"
#endif

namespace opdock::test {
namespace {

TEST_CASE("blocks of every size are aligned, and keep their bytes when their neighbours go") {
  // Those of 12 MiB run over the end of a slab.
  std::vector<Tensor> blocks;
  for (const int64_t kibibytes :
       {1, 63, 64, 2048, 12288, 12288, 12288, 12288, 12288, 12288, 20480}) {
    Tensor& block = blocks.emplace_back(empty({kibibytes * 1024}, DType::u8, cpu()));
    CHECK(reinterpret_cast<uintptr_t>(block.layout().memory) % cpu().info().alignment == 0);
    std::memset(block.layout().memory, static_cast<int>(blocks.size()), block.byte_count());
  }
  for (size_t i = 0; i < blocks.size(); i += 2) blocks[i] = {};
  cpu().release_cache();
  for (size_t i = 1; i < blocks.size(); i += 2) {
    const auto* bytes = static_cast<const uint8_t*>(blocks[i].layout().memory);
    CHECK(bytes[0] == i + 1);
    CHECK(bytes[blocks[i].byte_count() - 1] == i + 1);
  }
}

#ifndef _WIN32  // The test maps its file with mmap.
TEST_CASE("a plan takes from a misaligned table without copying it") {
  std::vector<float> values(size_t{200} * 130);
  std::iota(values.begin(), values.end(), 0.F);
  const Tensor table = mapped_floats(values, {200, 130}, 1, cpu());
  const Tensor indices = tensor<int64_t>({129, 0, 7}, cpu());
  for (const Tensor& view : {table, transpose(table)}) {
    for (const int64_t axis : {0, 1}) {
      Recorder recorder;
      const Tensor taken = take(view, recorder.input("indices", {3}, DType::i64), axis);
      const uint64_t before = cpu().memory_usage().reserved_bytes;
      const Plan plan = recorder.prepare({taken}, {cpu()});
      CHECK(cpu().memory_usage().reserved_bytes < before + table.byte_count());
      CHECK(plan.run({indices})[0].values<float>() == take(view, indices, axis).values<float>());
    }
  }
}
#endif

}  // namespace
}  // namespace opdock::test
