// The first tier: PyTorch's operators that are called so often that Python would be too slow.
#pragma once

#include <span>

#include "aten_call.hpp"

namespace opdock::pytorch {

/// Gives the result of a call, or declines it before it has changed anything.
using Lowering = Tensor (*)(AtenCall& aten, Operator op);

struct TableRow {
  /// The overloads that it serves, separated by spaces. Their in-place and `out=` forms are
  /// implied.
  const char* overloads;
  Lowering lowering;
  /// The opdock operator that the lowering is given.
  const char* op;
};

std::span<const TableRow> lowering_table();

}  // namespace opdock::pytorch
