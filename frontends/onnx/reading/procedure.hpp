// The one form between a file's graph and the core's graph: a list of instructions over numbered
// values. It is made when the model is opened, and holds all that does not depend on shapes. It
// never changes afterwards, so threads may share it.
#pragma once

#include <any>
#include <atomic>
#include <map>
#include <memory>
#include <memory_resource>
#include <vector>

#include "operators/shape_arithmetic.hpp"
#include "operators/table.hpp"
#include "reading/value_set.hpp"

namespace opdock::onnx {

struct Procedure;
class StringTable;
class Support;

/// The part of an instruction that most traces do not read.
struct InstructionDetails {
  NodeProto node;
  /// See Translation::prepare.
  std::any prepared{};
  /// The graphs of control flow, by attribute.
  std::map<std::string, std::unique_ptr<Procedure>, std::less<>> nested{};
  /// For `random_key`: the seed, and the number of keys that it has given.
  int64_t seed = 0;
  std::atomic<int64_t> key_count = 0;
};

/// A node of the file with its translation. A trace follows a run, which has pushed the procedure
/// out of the processor's caches. So an instruction is small, and its lists lie one after another
/// in the procedure's arena.
struct Instruction {
  enum class Kind : uint8_t {
    /// Becomes calls of our operators.
    translate,
    /// These two are extra instructions before a node's `translate`, which gets their outputs as
    /// its last inputs. See the fields of Translation that they are named for.
    data_dependent_shape,
    random_key,
    /// If, Loop, Scan or SequenceMap.
    control_flow,
    /// See Translation::on_containers.
    on_containers,
  };

  Kind kind = Kind::translate;
  /// It is traced even if its inputs are constants. Folding it may have given an error in a nested
  /// graph, which may never run, so the error waits until it does.
  bool is_unfolded = false;
  bool has_attributes = false;
  /// How many of `inputs` are the node's own.
  uint32_t own_input_count = 0;
  /// A bit for each input whose elements the translation reads, and for each that is dead after
  /// this instruction. Both cover only the first `flagged_inputs`.
  uint16_t known_inputs = 0;
  uint16_t last_uses = 0;
  static constexpr size_t flagged_inputs = 16;

  const Translation* translation = nullptr;
  /// See Note [Shape arithmetic].
  HostOp host_op{};
  /// The node's inputs, and then its captures or the outputs of the extra instruction before it.
  List<ValueId> inputs{};
  List<ValueId> outputs{};
  /// "name (Type)", for explanations and errors. It ends with a zero.
  const char* label = "";
  /// Procedures that are derived from this one share them.
  std::shared_ptr<InstructionDetails> details{};

  const NodeProto& node() const { return details->node; }
  const Procedure& nested(std::string_view attribute) const {
    return *details->nested.find(attribute)->second;
  }

  /// Whether it must be done for each run, even if its inputs are constants.
  bool is_for_each_run() const { return kind == Kind::random_key || kind == Kind::control_flow; }
  /// Whether what was folded at load, if anything, is void once these values have changed.
  bool is_stale(const ValueSet& changed) const {
    return is_for_each_run() || is_unfolded || changed.contains_any(inputs);
  }
  bool must_know(size_t input) const {
    return input < flagged_inputs && (known_inputs >> input & 1) != 0;
  }
  List<ValueId> captures() const { return inputs.last(node().captures.size()); }

  /// `values` are those of `inputs`, perhaps without the captures. They must outlive the call.
  NodeCall call(List<const NodeValue*> values, Device host) const {
    return {Attributes(node(), has_attributes), values.first(own_input_count),
            values.subspan(own_input_count), host, &details->prepared};
  }
  /// For the kinds `translate` and `data_dependent_shape`. In the order of `outputs`.
  Results translate(List<const NodeValue*> values, Device host) const;
  /// For the kind `on_containers`.
  NodeValue evaluate(List<const NodeValue*> values, Device host) const;
};

struct Procedure {
  enum class Role : uint8_t { model, branch, loop_body };
  /// How a value's elements bear on an argument that must be known, such as a shape. With
  /// `position`, they bear only on the bounds of slices, whose lengths alone a plan must know.
  enum class ShapeUse : uint8_t { none, position, indirect, direct };

  struct Initializer {
    std::string name;
    ValueId value;
    StoredTensor stored;
  };

  /// Holds the lists and labels of the instructions.
  std::unique_ptr<std::pmr::monotonic_buffer_resource> arena =
      std::make_unique<std::pmr::monotonic_buffer_resource>();

  Role role = Role::model;
  /// Those of a nested graph end with `capture_count` captures.
  std::vector<Declaration> declared_inputs{};
  size_t capture_count = 0;
  std::vector<Declaration> declared_outputs{};
  /// Once the constants are loaded, only those that the constants alone do not decide.
  std::vector<Instruction> instructions{};
  std::vector<ValueId> outputs{};
  /// Those that are needed. It is empty once they are loaded.
  std::vector<Initializer> initializers{};

  // load_constants fills the rest.

  Device host{};
  /// Of the model's files.
  uint64_t stored_bytes = 0;
  /// By value: those that hold while no default is replaced, if a plan may read them.
  std::vector<NodeValue> constants{};
  /// The captures that are the same in every run, and so among the constants.
  ValueSet fixed_captures{};
  /// By value: the position after its last reader.
  std::vector<size_t> lifetimes{};
  std::vector<ShapeUse> shape_uses{};

  /// A copy in the arena.
  template <class T>
  List<T> keep(List<T> items) {
    T* copy = std::pmr::polymorphic_allocator<T>(arena.get()).allocate(items.size());
    std::uninitialized_copy(items.begin(), items.end(), copy);
    return {copy, items.size()};
  }

  size_t value_count() const { return constants.size(); }
  ValueId first_capture() const {
    return static_cast<ValueId>(declared_inputs.size() - capture_count);
  }
  bool is_capture(ValueId value) const {
    return value >= first_capture() && value < declared_inputs.size();
  }
  /// Whether an instruction from `position` on reads the value, or the graph gives it.
  bool is_live(ValueId value, size_t position) const { return position < lifetimes[value]; }
  /// Whether a model's input is better built into its plan, since it decides shapes.
  bool builds_in(ValueId input, const Tensor& tensor) const;
};

/// For Instruction::known_inputs.
uint16_t known_inputs_of(const Instruction& instruction);

/// Adds to `support` what this graph and those inside it lack. Check that, and then call
/// load_constants.
Procedure make_procedure(const GraphProto& graph, Support& support, StringTable& strings);

}  // namespace opdock::onnx
