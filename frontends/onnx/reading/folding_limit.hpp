// A few bytes of a model can ask for any amount of work on constants, which is done at once.
#pragma once

#include <fmt/core.h>

#include <opdock/cpp/limits.hpp>

namespace opdock::onnx {

/// Runs `body`, which folds and records the nodes of a model whose files hold `stored_bytes`.
template <class Body>
void within_folding_limit(uint64_t stored_bytes, const Body& body) {
  // A weight of 4-bit floats is looked up by indices of i64, and so counts some 60 times its size.
  const uint64_t limit = (uint64_t{16} << 30) + 128 * stored_bytes;
  const AllowanceScope allowance(limit);
  try {
    body();
  } catch (const Error& error) {
    if (error.code() != OD_OVER_LIMIT || !allowance.is_the_tighter()) throw;
    throw Error(OD_OVER_LIMIT,
                fmt::format("{}; the limit for work on this model's constants is {} GiB, so make "
                            "such a tensor an input",
                            error.what(), limit >> 30));
  }
}

}  // namespace opdock::onnx
