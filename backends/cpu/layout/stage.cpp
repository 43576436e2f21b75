#include "layout/stage.hpp"

#include "simd/half_loops.hpp"

namespace opdock::cpu {
namespace {

void convert(Loop loop, void* target, const void* source, TileShape shape) {
  loop(target, &source, shape.size(), nullptr);
}

std::byte* room_for_halves(std::byte* buffer, TileShape shape) {
  return buffer + shape.size() * sizeof(float);
}

}  // namespace

Stage::Stage(DType stored, TileStrides strides)
    : strides_(strides),
      size_(static_cast<int64_t>(size_of(stored))),
      copy_tile_(find_copy_tile(size_of(stored))) {
  if (is_half(stored)) {
    widen_ = find_widening_loop(stored);
    narrow_ = find_narrowing_loop(stored);
  }
}

void Stage::load(std::byte* buffer, const std::byte* source, TileShape shape) const {
  if (widen_ == nullptr) {
    copy_tile_(buffer, dense_strides(shape), source, strides_, shape);
  } else if (is_dense(shape)) {
    convert(widen_, buffer, source, shape);
  } else {
    std::byte* halves = room_for_halves(buffer, shape);
    copy_tile_(halves, dense_strides(shape), source, strides_, shape);
    convert(widen_, buffer, halves, shape);
  }
}

void Stage::store(std::byte* target, std::byte* buffer, TileShape shape) const {
  if (narrow_ == nullptr) {
    copy_tile_(target, strides_, buffer, dense_strides(shape), shape);
  } else if (is_dense(shape)) {
    convert(narrow_, target, buffer, shape);
  } else {
    std::byte* halves = room_for_halves(buffer, shape);
    convert(narrow_, halves, buffer, shape);
    copy_tile_(target, strides_, halves, dense_strides(shape), shape);
  }
}

}  // namespace opdock::cpu
