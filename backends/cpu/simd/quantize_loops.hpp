// Conversions between floats and quantized numbers.
#pragma once

#include <opdock/sdk/invocation.hpp>

#include "simd/loop.hpp"

namespace opdock::cpu {

/// For a call of `quantize` or of `dequantize`.
Loop find_quantize_loop(const sdk::Invocation& call);
Loop find_dequantize_loop(const sdk::Invocation& call);

/// `quantize_blocks` on `count` dense blocks.
using QuantizeBlocks = void (*)(int8_t* values, float* scales, const float* x, int64_t count,
                                int64_t block_size);
QuantizeBlocks find_quantize_blocks();

}  // namespace opdock::cpu
