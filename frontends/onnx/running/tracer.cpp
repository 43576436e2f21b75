#include "running/tracer.hpp"

#include <fmt/core.h>

#include <bit>

#include "error_context.hpp"
#include "reading/folding_limit.hpp"
#include "running/dynamic_slice.hpp"
#include "running/stage_builder.hpp"

namespace opdock::onnx {
namespace {

void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

/// Asks for the memory outside the procedure's arena that later instructions will read. It is no
/// longer in the processor's caches after a run, and waiting for it would take much of a trace.
void prefetch_after(const Procedure& procedure, size_t position) {
  constexpr size_t lead = 4;
  if (position + 3 * lead >= procedure.instructions.size()) return;
  prefetch(&procedure.instructions[position + 3 * lead]);
  prefetch(&procedure.instructions[position + 3 * lead].inputs);

  const Instruction& far = procedure.instructions[position + 2 * lead];
  if (far.has_attributes && !far.host_op) prefetch(&far.node().attributes);
  for (const ValueId value : far.inputs) {
    if (value != no_value) prefetch(&procedure.constants[value]);
  }

  const Instruction& next = procedure.instructions[position + lead];
  if (next.has_attributes && !next.host_op) prefetch(&next.node().attributes.begin()->second);
  for (const ValueId value : next.inputs) {
    if (value == no_value) continue;
    const NodeValue& constant = procedure.constants[value];
    if (constant.integers() != nullptr) {
      prefetch(constant.integers());
    } else if (constant.tensor()) {
      prefetch(constant.tensor().raw());
      prefetch(od_tensor_describe(constant.tensor().raw()));
    }
  }
}

/// Goes through instructions on constants and placeholders, for as long as it can. The branch that
/// an If takes gets a tracer of its own, which adds to the same stage.
class Tracer {
 public:
  Tracer(const Procedure& procedure, StageBuilder& builder, ValueSet changed)
      : procedure_(procedure),
        builder_(builder),
        prologue_(builder.stage.prologue),
        changed_(std::move(changed)),
        values_(procedure.value_count()) {}

  void define(ValueId value, TracedValue traced) {
    changed_.insert(value);
    values_[value] = std::move(traced);
  }
  bool is_defined(ValueId value) const {
    return values_[value].content || values_[value].is_in_register();
  }

  Stage::End advance(size_t position) {
    for (stop_ = position; stop_ < procedure_.instructions.size(); ++stop_) {
      const Instruction& instruction = procedure_.instructions[stop_];
      prefetch_after(procedure_, stop_);
      if (!instruction.is_stale(changed_)) continue;
      if (const std::optional<Stage::End> end = trace(instruction)) return *end;
      release_dead_inputs(instruction);
    }
    return Stage::End::done;
  }

  /// Completes the builder's stage, and prepares its plan.
  void finish(Stage::End end, const PlanOptions& options) && {
    Stage& stage = builder_.stage;
    stage.end = end;
    stage.stop = stop_;
    stage.wanted = std::move(wanted_);
    const bool is_done = end == Stage::End::done;
    if (is_done) check_declared_dtypes();
    std::vector<Tensor> outputs;
    if (is_done && procedure_.role == Procedure::Role::model) {
      for (size_t i = 0; i < procedure_.outputs.size(); ++i)
        stage.model_outputs.push_back(give_model_output(i, outputs));
    } else {
      outputs = hand_on_live_values();
    }
    // Each round of a loop runs a plan, even an empty one. That is where it is cancelled, charged
    // to an allowance, and shown to od_model_walk.
    const bool ends_round = is_done && procedure_.role == Procedure::Role::loop_body;
    if (ends_round) find_direct_outputs(outputs);
    for (const Stage::SequenceResult& result : stage.sequence_results)
      append_items(result.value, outputs);
    if (ends_round || !outputs.empty()) stage.plan = builder_.recorder.prepare(outputs, options);
    stage.changed = std::move(changed_);
  }

 private:
  /// Gives the end of the stage, if this instruction brings it.
  std::optional<Stage::End> trace(const Instruction& instruction) {
    if (instruction.host_op && evaluate_on_host(instruction)) return {};
    if (instruction.known_inputs != 0 && lacks_known_inputs(instruction))
      return Stage::End::known_values;
    changed_.insert_all(instruction.outputs);
    if (instruction.is_for_each_run()) {
      if (instruction.translation->select_branch != nullptr && inline_branch(instruction))
        return {};
      return Stage::End::executor_instruction;
    }
    builder_.label(instruction.label);
    if (instruction.kind == Instruction::Kind::on_containers) {
      if (trace_on_containers(instruction)) return {};
      return Stage::End::executor_instruction;
    }
    if (instruction.translation->is_slice && record_as_dynamic_slice(instruction)) return {};
    if (record(instruction)) return {};
    ++stop_;
    return Stage::End::data_dependent_shape;
  }

  /// The next values then reuse memory that is still in the caches. The placeholders of variables
  /// stay, since hand_on_live_values looks for their aliases.
  void release_dead_inputs(const Instruction& instruction) {
    for (unsigned bits = instruction.last_uses; bits != 0; bits &= bits - 1) {
      TracedValue& value = values_[instruction.inputs[std::countr_zero(bits)]];
      if (value.variable == no_value) value.content = NodeValue();
    }
  }

  Register register_of(ValueId value) const {
    return value == no_value ? no_register : values_[value].integers;
  }

  /// For a value in a register, only its placeholder, if it has one.
  const NodeValue& content_of(ValueId value) const {
    if (value == no_value) return absent_value;
    return changed_.contains(value) ? values_[value].content : procedure_.constants[value];
  }

  /// As they are in the run that is being traced. Null for a value that is not on the host.
  const HostInts* integers_of(ValueId value) const {
    const Register index = register_of(value);
    return index != no_register ? &prologue_.traced(index) : content_of(value).integers();
  }

  /// Puts a constant into a register. The value must be absent or on the host.
  Register in_register(ValueId value) {
    if (value == no_value || register_of(value) != no_register) return register_of(value);
    return prologue_.add_constant(*integers_of(value));
  }

  const NodeValue& as_data(ValueId value) {
    return register_of(value) != no_register ? builder_.as_data(values_[value]) : content_of(value);
  }

  const NodeValue& as_known(ValueId value) {
    return register_of(value) != no_register ? builder_.specialize(values_[value])
                                             : content_of(value);
  }

  TracedValue copy_of(ValueId value) const {
    return changed_.contains(value) ? values_[value] : TracedValue{procedure_.constants[value]};
  }

  /// Computes shape arithmetic now, or adds it to the prologue if an input changes between runs.
  bool evaluate_on_host(const Instruction& instruction) {
    const HostOp& op = instruction.host_op;
    const size_t count = instruction.inputs.size();
    std::array<const HostInts*, HostOp::most_inputs> inputs;
    bool varies = false;
    if (op.reads_shape) {
      const HostInts* integers = integers_of(instruction.inputs[0]);
      const Ints shape =
          integers != nullptr ? integers->shape() : content_of(instruction.inputs[0]).shape();
      extents_.count = std::ssize(shape);
      std::ranges::copy(shape, extents_.elements.begin());
      inputs[0] = &extents_;
    } else {
      for (size_t i = 0; i < count; ++i) {
        const ValueId value = instruction.inputs[i];
        inputs[i] = integers_of(value);
        if (inputs[i] == nullptr && value != no_value) return false;
        varies |= register_of(value) != no_register;
      }
    }
    if (!op.evaluate(op, {inputs.data(), count}, evaluated_)) return false;
    TracedValue& output = values_[instruction.outputs[0]];
    changed_.insert(instruction.outputs[0]);
    if (varies) {
      std::array<Register, HostOp::most_inputs> operands;
      for (size_t i = 0; i < count; ++i) operands[i] = in_register(instruction.inputs[i]);
      output.integers = prologue_.add_operation(op, {operands.data(), count});
    } else {
      output.content.set(evaluated_);
    }
    return true;
  }

  /// Notes the inputs that must be known, but that only the plan's run can tell.
  bool lacks_known_inputs(const Instruction& instruction) {
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const ValueId value = instruction.inputs[i];
      if (instruction.must_know(i) && integers_of(value) == nullptr &&
          content_of(value).tensor().is_placeholder())
        wanted_.push_back(value);
    }
    return !wanted_.empty();
  }

  void gather_arguments(const Instruction& instruction) {
    arguments_.clear();
    for (const ValueId value : instruction.inputs) {
      const bool is_known = instruction.must_know(arguments_.size());
      arguments_.push_back(is_known ? &as_known(value) : &as_data(value));
    }
  }

  /// Gives false if the shape of an output depends on the data.
  bool record(const Instruction& instruction) {
    gather_arguments(instruction);
    Results results = instruction.translate(arguments_, procedure_.host);
    bool has_fixed_shapes = true;
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
      if (instruction.outputs[i] == no_value || !results.at(i)) continue;
      const od_operand& layout = results[i].layout();
      has_fixed_shapes &= std::count(layout.shape, layout.shape + layout.rank, OD_DYNAMIC) == 0;
      NodeValue& content = values_[instruction.outputs[i]].content;
      content.set(std::move(results[i]));
      if (layout.rank <= 1) content.read_if_small();
    }
    return has_fixed_shapes;
  }

  /// Gives false if only the executor can run it. See Note [Containers].
  bool trace_on_containers(const Instruction& instruction) {
    const Translation& translation = *instruction.translation;
    const List<ValueId> inputs = instruction.inputs;
    if (translation.forwards_input && !inputs.empty() && inputs[0] != no_value &&
        !content_of(inputs[0]).is_empty_optional()) {
      define(instruction.outputs[0], copy_of(inputs[0]));
      return true;
    }
    const auto varies = [&](ValueId value) {
      return value != no_value && (values_[value].is_opaque() || values_[value].is_in_register());
    };
    // A position that changes from round to round must not cost a plan each time.
    if (translation.use_of(0) == Use::map ||
        (translation.use_of(0) == Use::sequence && std::ranges::any_of(inputs, varies)))
      return false;
    gather_arguments(instruction);
    NodeValue& result = values_[instruction.outputs[0]].content;
    result = instruction.evaluate(arguments_, procedure_.host);
    return static_cast<bool>(result);
  }

  bool record_as_dynamic_slice(const Instruction& instruction) {
    const List<ValueId> inputs = instruction.inputs;
    const ValueId starts = inputs[1];
    const ValueId ends = inputs[2];
    if (register_of(starts) == no_register && register_of(ends) == no_register) return false;
    arguments_ = {&as_data(inputs[0]), &absent_value, &absent_value};
    for (size_t i = 3; i < inputs.size(); ++i) arguments_.push_back(&as_known(inputs[i]));
    if (integers_of(starts) == nullptr || integers_of(ends) == nullptr) return false;
    Tensor slice = in_node(instruction.label, [&] {
      return record_dynamic_slice(builder_, instruction.call(arguments_, procedure_.host),
                                  values_[inputs[0]].variable, in_register(starts),
                                  in_register(ends));
    });
    if (!slice) return false;
    NodeValue& content = values_[instruction.outputs[0]].content;
    content.set(std::move(slice));
    content.read_if_small();
    return true;
  }

  /// Records the branch that is taken as if it stood in the graph around it. Gives false if that
  /// branch is itself several stages.
  bool inline_branch(const Instruction& instruction) {
    return in_node(instruction.label, [&] {
      arguments_.assign(instruction.own_input_count, &absent_value);
      arguments_[0] = &as_known(instruction.inputs[0]);
      const std::string_view name =
          instruction.translation->select_branch(instruction.call(arguments_, procedure_.host));
      const Procedure& branch = instruction.nested(name);
      Tracer inner(branch, builder_, ValueSet(branch.value_count()));
      ValueId input = branch.first_capture();
      for (const ValueId value : instruction.captures()) {
        if (!branch.fixed_captures.contains(input)) inner.define(input, copy_of(value));
        ++input;
      }
      if (inner.advance(0) != Stage::End::done) return false;
      for (size_t i = 0; i < instruction.outputs.size(); ++i) {
        if (instruction.outputs[i] != no_value)
          define(instruction.outputs[i], inner.copy_of(branch.outputs[i]));
      }
      return true;
    });
  }

  void check_declared_dtypes() const {
    for (size_t i = 0; i < procedure_.outputs.size(); ++i) {
      const Declaration& declared = procedure_.declared_outputs[i];
      if (declared.element_type == 0 || content_of(procedure_.outputs[i]).container() != nullptr)
        continue;
      const HostInts* integers = integers_of(procedure_.outputs[i]);
      require_declared_dtype(declared, integers != nullptr
                                           ? integers->dtype
                                           : content_of(procedure_.outputs[i]).dtype());
    }
  }

  /// Gives their number.
  size_t append_items(ValueId sequence, std::vector<Tensor>& tensors) const {
    const std::vector<Tensor> items = content_of(sequence).as<TensorSequence>().items();
    tensors.insert(tensors.end(), items.begin(), items.end());
    return items.size();
  }

  /// Adds what the plan must give for it to `tensors`.
  Stage::ModelOutput give_model_output(size_t index, std::vector<Tensor>& tensors) {
    using enum Stage::ModelOutput::Source;
    const ValueId value = procedure_.outputs[index];
    const Declaration& declared = procedure_.declared_outputs[index];
    const NodeValue& content = as_data(value);
    if (content.container() == nullptr) {
      tensors.push_back(content.as_tensor(procedure_.host));
      return {};
    }
    if (values_[value].is_opaque()) return {variable, 0, values_[value].variable};
    if (!content.is_empty_optional()) return {plan_sequence, append_items(value, tensors)};
    if (declared.type.is_optional) return {empty_optional, 0};
    reject(fmt::format("the output '{}' is an empty optional, but is not declared as optional",
                       declared.name));
  }

  /// Gives false for a constant.
  bool hand_on_container(ValueId value) {
    const TracedValue& traced = values_[value];
    if (traced.is_opaque()) {
      if (traced.variable != value) builder_.stage.aliases.emplace_back(value, traced.variable);
      return true;
    }
    const auto* sequence = std::get_if<TensorSequence>(traced.content.container());
    if (sequence == nullptr || std::ranges::none_of(sequence->items(), &Tensor::is_placeholder))
      return false;
    builder_.stage.sequence_results.push_back({value, sequence->size()});
    return true;
  }

  /// Sorts the live values into the stage's lists, and gives the tensors that the plan computes.
  std::vector<Tensor> hand_on_live_values() {
    Stage& stage = builder_.stage;
    std::vector<Tensor> outputs;
    std::map<const od_tensor*, ValueId> holders;
    for (ValueId value = 0; value < values_.size(); ++value) {
      if (values_[value].variable == value) holders[values_[value].content.tensor().raw()] = value;
    }
    for (ValueId value = 0; value < values_.size(); ++value) {
      if (!is_defined(value) || !procedure_.is_live(value, stop_)) continue;
      const TracedValue& traced = values_[value];
      if (traced.is_in_register()) {
        stage.host_results.emplace_back(value, traced.integers);
      } else if (traced.content.container() != nullptr) {
        if (!hand_on_container(value)) {
          stage.constants.emplace_back(value, traced.content);
          continue;
        }
      } else if (const Tensor& tensor = traced.content.as_tensor(procedure_.host);
                 !tensor.is_placeholder()) {
        stage.constants.emplace_back(value, traced.content);
        continue;
      } else if (const auto [holder, is_first] = holders.emplace(tensor.raw(), value); is_first) {
        stage.results.push_back(value);
        outputs.push_back(tensor);
      } else if (holder->second != value) {
        stage.aliases.emplace_back(value, holder->second);
      }
      stage.live.push_back(value);
    }
    return outputs;
  }

  void find_direct_outputs(const std::vector<Tensor>& results) {
    std::map<const od_tensor*, size_t> places;
    for (size_t i = 0; i < results.size(); ++i) places[results[i].raw()] = i;
    for (size_t output = 0; output < procedure_.outputs.size(); ++output) {
      const Tensor& tensor = content_of(procedure_.outputs[output]).tensor();
      if (const auto place = places.find(tensor.raw()); place != places.end()) {
        builder_.stage.direct_outputs.push_back(
            {output, place->second, tensor.dtype(), tensor.shape().to_vector()});
      }
    }
  }

  const Procedure& procedure_;
  StageBuilder& builder_;
  HostPrologue& prologue_;
  /// The values in `values_`. Any other is among the procedure's constants.
  ValueSet changed_;
  std::vector<TracedValue> values_;
  size_t stop_ = 0;
  std::vector<ValueId> wanted_;

  // These are reused from one instruction to the next.
  std::vector<const NodeValue*> arguments_;
  HostInts extents_{.rank = 1};
  HostInts evaluated_;
};

}  // namespace

Stage trace_stage(const Procedure& procedure, StageStart start, const PlanOptions& options) {
  const Stage* previous = start.previous;
  StageBuilder builder;
  Tracer tracer(procedure, builder,
                previous != nullptr ? previous->changed : ValueSet(procedure.value_count()));
  std::vector<ValueId> variables = start.fresh.to_vector();
  if (previous != nullptr) {
    for (const auto& [value, constant] : previous->constants) tracer.define(value, {constant});
    variables.insert(variables.end(), previous->live.begin(), previous->live.end());
  }
  for (auto& [value, constant] : start.constants) tracer.define(value, {std::move(constant)});
  std::ranges::sort(variables);
  variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
  std::erase_if(variables,
                [&](ValueId value) { return value == no_value || !start.variables[value]; });

  // A model's first plan takes all of the caller's inputs, whether it reads them or not.
  const bool takes_all = previous == nullptr && procedure.role == Procedure::Role::model;
  const std::vector<Declaration>& inputs = procedure.declared_inputs;
  for (const ValueId value : variables) {
    if (tracer.is_defined(value) || !(takes_all || procedure.is_live(value, start.position)))
      continue;
    const std::string name = value < inputs.size() ? inputs[value].name : fmt::format("#{}", value);
    tracer.define(value, builder.take_variable(value, start.variables[value], name));
  }

  Stage::End end = Stage::End::done;
  within_folding_limit(procedure.stored_bytes, [&] { end = tracer.advance(start.position); });
  std::move(tracer).finish(end, options);
  for (const ValueId value : variables) {
    // The next round of a loop needs the captures again.
    if (!procedure.is_live(value, builder.stage.stop) && !procedure.is_capture(value))
      builder.stage.dead.push_back(value);
  }
  return std::move(builder.stage);
}

}  // namespace opdock::onnx
