#include <doctest/doctest.h>

#include <cstring>
#include <numeric>
#include <opdock/opdock.hpp>

#include "agreement.hpp"
#include "support/weights.hpp"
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

TEST_CASE("a weight is held only as it is packed, and comes back bit for bit") {
  struct Use {
    std::string name;
    std::vector<int64_t> x;
    std::vector<int64_t> w;
    std::function<Tensor(const Tensor&, const Tensor&)> call;
  };
  const auto product = [](const Tensor& x, const Tensor& w) { return matmul(x, w); };
  const auto convolution = [](int64_t groups) {
    return [=](const Tensor& x, const Tensor& w) {
      return conv(permute(x, {0, 3, 1, 2}), w, {}, {}, {1, 1, 1, 1}, {}, groups);
    };
  };
  const std::vector<Use> uses{
      {"a matrix", {9, 300}, {300, 250}, product},
      {"a batch", {3, 9, 200}, {3, 200, 250}, product},
      {"a matrix for a whole batch", {3, 9, 300}, {300, 250}, product},
      {"a transposed matrix",
       {9, 300},
       {250, 300},
       [](const Tensor& x, const Tensor& w) { return matmul(x, transpose(w)); }},
      {"filters", {1, 5, 5, 70}, {250, 70, 3, 3}, convolution(1)},
      {"Winograd's filters", {1, 16, 16, 64}, {128, 64, 3, 3}, convolution(1)},
      {"groups", {1, 5, 5, 96}, {128, 48, 3, 3}, convolution(2)},
      {"depthwise filters", {1, 5, 5, 4096}, {4096, 1, 3, 3}, convolution(4096)},
      {"oneDNN's small groups", {1, 5, 5, 2048}, {4096, 2, 3, 3}, convolution(1024)}};
  for (const Use& use : uses) {
    for (const DType dtype : {DType::f32, DType::f16}) {
      INFO(use.name, " of ", name_of(dtype));
      const Tensor x = small_numbers(use.x, cpu());
      const Tensor plain = small_numbers(use.w, cpu(), dtype);
      const Tensor expected = use.call(x, plain);
      const uint64_t before = bytes_held(cpu());
      const auto plan_for = [&](const Tensor& w) {
        Recorder recorder;
        return recorder.prepare({use.call(recorder.input("x", use.x), w)}, {cpu()});
      };
      // For a tensor that is already there, a plan adds the packed copy and nothing else.
      uint64_t packed_bytes = 0;
      {
        const Plan plan = plan_for(plain);
        packed_bytes = bytes_held(cpu()) - before;
      }
      {
        const Tensor w = weight_like(plain);
        const Plan plan = plan_for(w);
        CHECK(bytes_held(cpu()) - before == packed_bytes);
        CHECK(max(abs(plan.run({x})[0] - expected)).item<float>() < 0.5);
        CHECK(cast(w, DType::f32).values<float>() == cast(plain, DType::f32).values<float>());
      }
      CHECK(bytes_held(cpu()) == before);
    }
  }
}

TEST_CASE("a table that is both looked up and multiplied is held once, in any form") {
  constexpr int64_t words = 8200;
  constexpr int64_t features = 256;
  const Tensor floats = small_numbers({words, features}, cpu());
  const Tensor packed = Array::random(DType::u8, {words, 8, 16}, Layout::dense, {0, 255}).on(cpu());
  const Tensor scales = full({words, 8}, 0.25, DType::f32, cpu());
  const auto logits = [&](const Tensor& table, const Tensor& ids) {
    if (table.dtype() != DType::u8) {
      const Tensor wide = table.dtype() == DType::f32 ? table : cast(table, DType::f32);
      return matmul(take(wide, ids, 0), transpose(wide));
    }
    const Tensor rows = call("dequantize_blocks", {take(table, ids, 0), take(scales, ids, 0)});
    return call("block_matmul", {rows, table, scales});
  };
  for (const Tensor& stored : {floats, cast(floats, DType::f16), packed}) {
    for (const int64_t length : {1, 9}) {
      INFO(name_of(stored.dtype()), " for ", length, " tokens");
      const Tensor ids = iota(length, DType::i64, cpu()) * 900;
      const Tensor expected = logits(stored, ids);
      const uint64_t before = bytes_held(cpu());
      Recorder recorder;
      const Plan plan = recorder.prepare(
          {logits(weight_like(stored), recorder.input("ids", {length}, DType::i64))}, {cpu()});
      CHECK((bytes_held(cpu()) - before) / stored.byte_count() == 1);
      CHECK(max(abs(plan.run({ids})[0] - expected)).item<float>() < 0.01);
    }
  }
}

TEST_CASE("a matrix of signed bytes is held only as it is packed, and comes back") {
  const Tensor plain = Array::random(DType::i8, {512, 700}, Layout::dense, {-128, 127}).on(cpu());
  const Tensor x = small_numbers({2, 512}, cpu());
  const auto product = [&](const Tensor& rows, const Tensor& bytes) {
    return matmul(
        rows, dequantize(bytes, full({}, 0.5, DType::f32, cpu()), full({}, 3, DType::i8, cpu())));
  };
  const Tensor expected = product(x, plain);
  const uint64_t before = bytes_held(cpu());
  const Tensor stored = weight_like(plain);
  Recorder recorder;
  const Plan plan = recorder.prepare({product(recorder.input("x", x.shape()), stored)}, {cpu()});
  CHECK((bytes_held(cpu()) - before) / plain.byte_count() == 1);
  CHECK(max(abs(plan.run({x})[0] - expected)).item<float>() < 0.01);
  CHECK(stored.values<int8_t>() == plain.values<int8_t>());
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
