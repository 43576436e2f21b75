// The means of windows whose sums overflow.
#pragma once

#include "window/pool_boxes.hpp"

namespace opdock::cpu {

/// After a call of `avg_pool`, works out again each mean that is not finite, with its terms scaled
/// down. It is slow, so call it only if there is such a mean.
void mend_overflowed_means(const sdk::Invocation& call);

}  // namespace opdock::cpu
