// A plan's calls as the nodes that a plugin is shown. Numbers become constants and promotion
// becomes casts, as they would in a Lowering, so one call may be several nodes: its "pieces".
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "base/pointer_map.hpp"
#include "calls/inference.hpp"
#include "calls/recorder.hpp"
#include "calls/subgraph.hpp"

namespace opdock::core {

using RecordedCalls = std::span<const std::shared_ptr<const RecordedCall>>;

/// For each call, whether a plugin could gain by claiming it. Empty if it could by none. A call
/// that is alone between others, and that the device has a kernel for, gains nothing.
std::vector<bool> calls_worth_showing(RecordedCalls calls, const Device& device);

/// In its Values, `buffer` is the number of a tensor and `layout` a window on it.
class Outline {
 public:
  /// A node that is more than a name.
  struct Piece {
    Piece(Call its_call, std::unique_ptr<const Call> its_source)
        : call(std::move(its_call)), boxed(call), source(std::move(its_source)) {}

    /// As its rule left it.
    Call call;
    BoxedCall boxed;
    /// As its rule got it. Null if the node is the whole of its recorded call.
    std::unique_ptr<const Call> source;
  };
  struct Node {
    /// The position of its recorded call, of which it may be the last node.
    uint32_t call;
    bool is_last = false;
    bool is_decomposed = false;
    const Piece* piece = nullptr;
  };
  /// Where a tensor comes from: the recording, a number, or else a piece.
  struct Origin {
    const Layout* layout;
    const Tensor* recorded = nullptr;
    std::optional<od_value> number;
    /// It is a broadcast, though its shape does not show that.
    bool may_repeat = false;
  };

  Outline(RecordedCalls calls, const std::vector<bool>& is_shown,
          std::span<const TensorRef> outputs, const Device& device, uint32_t threads);

  const Subgraph& graph() const { return graph_; }
  const Node& node(uint32_t number) const { return nodes_[number]; }
  const Origin& origin(uint32_t tensor) const { return origins_[tensor]; }
  bool has_pieces() const { return !pieces_.empty(); }

 private:
  class Expansion;

  uint32_t number_of(const Tensor& tensor);
  Value whole(uint32_t tensor) const;
  void add_by_name(const RecordedCall& call, uint32_t flags);
  /// False, with nothing added, if the plugin could not claim all of it.
  bool add_in_pieces(const RecordedCall& call);
  bool all_leads_to_last_node(Subgraph::Mark start, const RecordedCall& call) const;

  // These give no values, or a free one, where the plugin could not claim what they would add.
  Values add_call(Call call, uint32_t depth);
  Values add_piece(Call call, const Layouts& results, std::unique_ptr<const Call> source,
                   const od_kernel* claimable);
  Value converted(const Value& source, DType dtype, uint32_t depth);
  Value decomposed(const Call& call, uint32_t depth);

  const Device& device_;
  uint32_t threads_;
  Subgraph graph_;
  std::vector<Node> nodes_;
  std::vector<Origin> origins_;
  /// Each is one more than the tensor's number.
  PointerMap<uint32_t> numbers_;
  std::deque<Piece> pieces_;
  std::deque<Layout> layouts_;
  uint32_t current_call_ = 0;
};

}  // namespace opdock::core
