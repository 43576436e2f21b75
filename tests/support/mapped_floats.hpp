// Floats in a mapped file.
#pragma once

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <cstdio>
#include <opdock/runtime.hpp>
#include <vector>

namespace opdock::test {

/// The values start `offset` bytes into the file.
inline Tensor mapped_floats(const std::vector<float>& values, Ints shape, size_t offset,
                            Device device) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  REQUIRE(file != nullptr);
  for (size_t i = 0; i < offset; ++i) std::fputc(0, file.get());
  REQUIRE(std::fwrite(values.data(), sizeof(float), values.size(), file.get()) == values.size());
  std::fflush(file.get());
  const size_t bytes = offset + values.size() * sizeof(float);
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fileno(file.get()), 0);
  REQUIRE(memory != MAP_FAILED);
  const std::shared_ptr<void> owner(memory, [bytes](void* start) { munmap(start, bytes); });
  return wrap({.memory = memory, .offset = offset, .owner = owner, .is_mapped_file = true},
              DType::f32, shape, {}, device);
}

}  // namespace opdock::test
