// The plan of scatter, which changes a copy of x. Updates to one target apply in their order along
// the axis, however the threads run.
#pragma once

#include <opdock/generated/choices.hpp>
#include <optional>

#include "kernels/planning/grid.hpp"
#include "kernels/planning/planned.hpp"
#include "kernels/planning/walk.hpp"
#include "kernels/selection/sort.hpp"

namespace opdock::gpu {

struct ScatterPlan {
  /// `out` stays put along the axis, and `turn` counts the steps along it. A slot is a word in the
  /// workspace: for `sorted` each index has one, and otherwise each target, if any is needed.
  enum { out, indices, updates, slot, turn, operands };

  enum class Method {
    /// A thread goes through a lane's updates.
    in_order,
    /// A block takes a lane's updates in batches. Those of a batch that share a target queue up.
    batched,
    /// The indices are sorted, once for all lanes that share them. A thread then applies the run of
    /// updates that one target has.
    sorted,
    /// For `replace`, a thread for each update: a target's slot finds the last turn that names it.
    last_writer,
  };

  static constexpr int64_t slot_size = 4;

  Method method = Method::in_order;
  bool widens = false;  ///< A sum or product of halves is held in its slot meanwhile, as an f32.
  Walk<operands> each_update;
  /// For `sorted`, each index that has a slot. Otherwise the start of each lane.
  Walk<operands> each_source;
  int64_t turns = 0;
  Offsets<operands> to_next_turn;
  Offsets<operands> to_next_target;
  int64_t extent = 0;  ///< Of the output along the axis.
  ScatterReduction reduction = {};
  DType dtype = {};
};

/// The output already holds x. `sort` is there for the method `sorted`, and takes the slots as i32.
/// The workspace then holds the sort's own, its indices, its values, and the slots.
void launch_scatter(const ScatterPlan& plan, const std::optional<SortPlan>& sort,
                    const sdk::Invocation& call);

}  // namespace opdock::gpu
