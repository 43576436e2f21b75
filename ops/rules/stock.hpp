// The rules that a schema entry can name, a plugin's too. They find their arguments by position.
#pragma once

#include <opdock/sdk/operator.hpp>

namespace opdock::rules {

/// Broadcasts all tensors to one shape. The output prefers the axis order of the inputs.
void elementwise(const sdk::Invocation& call, sdk::Inference& inference);
/// The shape of the first argument, row-major.
void same_shape(const sdk::Invocation& call, sdk::Inference& inference);
/// Of (tensor, axis or axes, keep_axes).
void reduction(const sdk::Invocation& call, sdk::Inference& inference);
/// The same, for a reduction that has no result for no elements.
void nonempty_reduction(const sdk::Invocation& call, sdk::Inference& inference);

}  // namespace opdock::rules
