#include "running/executor.hpp"

#include <fmt/core.h>

#include <opdock/cpp/factories.hpp>
#include <opdock/cpp/settings.hpp>

#include "error_context.hpp"
#include "operators/loop_body.hpp"
#include "running/tracer.hpp"

namespace opdock::onnx {
namespace {

void add_layout_to_key(StageKey& key, ValueId value, const NodeValue& content) {
  const auto add = [&](DType dtype, Ints shape, bool is_on_host) {
    key.push_back(int64_t{value} << 16 | std::ssize(shape) << 1 | int64_t{is_on_host});
    key.push_back(raw(dtype));
    for (const int64_t extent : shape) key.push_back(extent);
  };
  if (const HostInts* integers = content.integers()) {
    add(integers->dtype, integers->shape(), true);
  } else if (content.tensor()) {
    const od_operand& layout = content.tensor().layout();
    add(static_cast<DType>(layout.dtype), {layout.shape, size_t{layout.rank}}, false);
  } else if (content.container() != nullptr) {
    // No dtype is negative.
    key.insert(key.end(), {int64_t{value} << 16, content.is_empty_optional() ? -1 : -2});
  }
}

size_t key_words_of(const Tensor& tensor) {
  return (tensor.byte_count() + sizeof(int64_t) - 1) / sizeof(int64_t);
}

void add_elements_to_key(StageKey& key, const Tensor& tensor) {
  const size_t start = key.size();
  key.resize(start + key_words_of(tensor));
  tensor.read(std::as_writable_bytes(std::span(key).subspan(start)).first(tensor.byte_count()));
}

/// Runs one procedure: a model or a branch once, or the body of a loop once for each round.
///
/// It remembers the stages of its last pass, and keeps its buffers. So a round that is like the one
/// before takes no lock of the cache, and allocates nothing but tensors.
class Executor final : public LoopBody {
 public:
  Executor(const Procedure& procedure, const RunContext& context)
      : procedure_(procedure), context_(context) {}

  /// Finds a model's first stage.
  const Stage& start_model(std::vector<NodeValue> inputs) {
    variables_ = std::move(inputs);
    given_.reserve(variables_.size());
    for (ValueId value = 0; value < variables_.size(); ++value) {
      if (!variables_[value]) continue;
      given_.push_back(value);
      const Tensor& tensor = variables_[value].tensor();
      if (tensor && procedure_.builds_in(value, tensor)) built_in_.push_back(value);
    }
    enter(0, given_, built_in_);
    is_whole_ = stage_->end == Stage::End::done;
    return *stage_;
  }

  void finish_model(std::span<od_tensor*> outputs) {
    reach_last_stage();
    run_plan(outputs);
  }

  /// The same for outputs of any kind.
  std::vector<NodeValue> finish_model() {
    reach_last_stage();
    plan_outputs_.assign(stage_->plan ? stage_->plan->info().output_count : 0, nullptr);
    run_plan(plan_outputs_);
    std::vector<NodeValue> results;
    results.reserve(stage_->model_outputs.size());
    size_t next = 0;
    for (const Stage::ModelOutput& output : stage_->model_outputs) {
      using enum Stage::ModelOutput::Source;
      switch (output.source) {
        case plan: results.emplace_back(Tensor::adopt(plan_outputs_[next])); break;
        case plan_sequence: results.push_back(adopt_sequence(next, output.length)); break;
        case variable: results.push_back(copy_for_caller(variables_[output.variable])); break;
        case empty_optional: results.emplace_back(EmptyOptional()); break;
      }
      next += output.length;
    }
    return results;
  }

  const PlanOptions& options() const override { return context_.options; }
  NodeValue& input(size_t index) override { return variables_[index]; }
  const NodeValue& output(size_t index) const override {
    return content_of(procedure_.outputs[index]);
  }

  void run(List<Tensor> destinations) override {
    stage_ = nullptr;
    depth_ = 0;
    enter(0, given_, {});
    while (stage_->end != Stage::End::done) advance();
    run_stage(destinations);
  }

 private:
  void reach_last_stage() {
    if (!is_whole_) {
      variables_.resize(procedure_.value_count());
      // Else each plan that takes an input would move it again.
      for (const StageInput& input : stage_->inputs) {
        if (input.variable == no_value) continue;
        NodeValue& variable = variables_[input.variable];
        variable.set(variable.tensor().to(options().device));
      }
    }
    while (stage_->end != Stage::End::done) advance();
  }

  /// Takes over some of the plan's outputs.
  NodeValue adopt_sequence(size_t first, size_t length) const {
    std::vector<Tensor> items(length);
    std::ranges::transform(std::span(plan_outputs_).subspan(first, length), items.begin(),
                           Tensor::adopt);
    return NodeValue(TensorSequence(items));
  }

  /// The tensors of a sequence may be constants, inputs or views, and the caller may write to them.
  NodeValue copy_for_caller(const NodeValue& container) const {
    const auto* sequence = std::get_if<TensorSequence>(container.container());
    if (sequence == nullptr) return container;
    std::vector<Tensor> items = sequence->items();
    for (Tensor& item : items) {
      const Tensor source = item.to(options().device);
      item = empty(source.shape(), source.dtype(), options().device);
      copy_on_device(item, source, options());
    }
    return NodeValue(TensorSequence(items));
  }

  /// Null for a variable.
  const NodeValue* constant_of(ValueId value) const {
    if (!stage_->changed.contains(value)) return &procedure_.constants[value];
    const Constants& constants = stage_->constants;
    const auto found =
        std::ranges::lower_bound(constants, value, {}, &Constants::value_type::first);
    return found != constants.end() && found->first == value ? &found->second : nullptr;
  }

  /// Of a value that is live after the current stage.
  const NodeValue& content_of(ValueId value) const {
    if (value == no_value) return absent_value;
    const NodeValue* constant = constant_of(value);
    return constant != nullptr ? *constant : variables_[value];
  }

  /// Readies this executor for a graph of the instruction at which `outer` has stopped.
  void capture_from(const Executor& outer, const Instruction& instruction) {
    variables_.resize(procedure_.value_count());
    ValueId input = 0;
    while (input < procedure_.first_capture()) given_.push_back(input++);
    for (const ValueId value : instruction.captures()) {
      if (procedure_.fixed_captures.contains(input)) {
        // The procedure has it among its own constants.
      } else if (const NodeValue* constant = outer.constant_of(value)) {
        captured_constants_.emplace_back(input, *constant);
        outer_serial_ = outer.stage_->serial;
      } else {
        const NodeValue& variable = outer.variables_[value];
        const bool repeats = procedure_.role == Procedure::Role::loop_body;
        variables_[input] = repeats ? as_loop_input(variable, options()) : variable;
        given_.push_back(input);
      }
      ++input;
    }
  }

  /// Finds or traces the stage at `position`. `fresh` are the variables whose shapes do not follow
  /// from the stage before, and `built_in` those of them that become constants.
  void enter(size_t position, List<ValueId> fresh, List<ValueId> built_in) {
    key_.clear();
    key_.reserve(1 + 6 * fresh.size());
    key_.push_back(stage_ != nullptr ? stage_->serial : outer_serial_);
    for (const ValueId value : fresh) {
      if (value != no_value) add_layout_to_key(key_, value, variables_[value]);
    }
    const size_t first_element = key_.size();
    for (const ValueId value : built_in) add_elements_to_key(key_, variables_[value].tensor());

    if (depth_ == last_pass_.size()) last_pass_.emplace_back();
    StageRef& stage = last_pass_[depth_++];
    const StageQuery query{key_, variables_, registers_};
    if (!stage || !query.accepts(*stage)) {
      const StageCache::Place place(&procedure_, position);
      stage = context_.stages.find(place, query);
      if (!stage) {
        StageStart start{position, stage_, fresh, new_constants(built_in, first_element),
                         variables_};
        stage = context_.stages.insert(place, query,
                                       trace_stage(procedure_, std::move(start), options()));
      }
    }
    stage_ = stage.get();
  }

  /// The elements are copied out of the key, from `word` on, since the caller may go on to change
  /// the tensors.
  Constants new_constants(List<ValueId> built_in, size_t word) const {
    Constants constants = stage_ == nullptr ? captured_constants_ : Constants();
    for (const ValueId value : built_in) {
      const Tensor& like = variables_[value].tensor();
      const auto bytes = std::as_bytes(std::span(key_).subspan(word)).first(like.byte_count());
      NodeValue constant = from_bytes(bytes, like.shape(), like.dtype(), procedure_.host);
      constant.read_if_small();
      constants.emplace_back(value, std::move(constant));
      word += key_words_of(like);
    }
    return constants;
  }

  Tensor window_of(const StageInput& input) {
    const Tensor& whole = variables_[input.variable].tensor();
    const Ints strides = whole.strides();
    strides_.assign(strides.begin(), strides.end());
    int64_t offset = 0;
    for (const auto& [axis, first, step] : input.window_axes) {
      offset += registers_[first].elements[0] * strides[axis];
      strides_[axis] *= step;
    }
    return whole.view(input.window_shape, strides_, offset);
  }

  od_tensor* tensor_for(const StageInput& input) {
    if (input.variable == no_value)
      return temporaries_.emplace_back(registers_[input.integers].to_tensor(options().device))
          .raw();
    if (!input.window_axes.empty()) return temporaries_.emplace_back(window_of(input)).raw();
    return variables_[input.variable].tensor().raw();
  }

  void run_plan(std::span<od_tensor*> outputs) {
    const std::optional<Plan>& plan = stage_->plan;
    if (!plan) return;
    plan_inputs_.resize(stage_->inputs.size());
    for (size_t i = 0; i < plan_inputs_.size(); ++i)
      plan_inputs_[i] = tensor_for(stage_->inputs[i]);
    if (context_.visit) context_.visit(*plan, plan_inputs_, is_whole_);
    check(od_plan_run(plan->raw(), plan_inputs_.data(), static_cast<uint32_t>(plan_inputs_.size()),
                      outputs.data(), static_cast<uint32_t>(outputs.size())));
    temporaries_.clear();
  }

  /// Runs the stage's plan, and sets the variables that are live after it.
  void run_stage(List<Tensor> destinations = {}) {
    const Stage& stage = *stage_;
    // The results of the last round go first, so that the plan can have their memory.
    for (const ValueId value : stage.results) variables_[value].set(Tensor());
    size_t count = stage.results.size();
    for (const Stage::SequenceResult& result : stage.sequence_results) count += result.length;
    plan_outputs_.assign(count, nullptr);
    for (const Stage::DirectOutput& direct : stage.direct_outputs) {
      if (destinations.empty()) break;
      const Tensor& destination = destinations[direct.output];
      if (!destination || destination.dtype() != direct.dtype ||
          destination.shape() != Ints(direct.shape))
        continue;
      variables_[stage.results[direct.result]].set(destination);
      plan_outputs_[direct.result] = destination.raw();
    }
    run_plan(plan_outputs_);
    for (size_t i = 0; i < stage.results.size(); ++i) {
      NodeValue& variable = variables_[stage.results[i]];
      if (!variable) variable.set(Tensor::adopt(plan_outputs_[i]));
    }
    size_t next = stage.results.size();
    for (const auto& [value, length] : stage.sequence_results)
      variables_[value] = adopt_sequence(std::exchange(next, next + length), length);
    for (const auto& [value, source] : stage.host_results)
      variables_[value].set(registers_[source]);
    for (const auto& [value, holder] : stage.aliases) variables_[value] = variables_[holder];
    for (const ValueId value : stage.dead) variables_[value].set(Tensor());
  }

  /// Runs the current stage, and enters the next.
  void advance() {
    run_stage();
    const Stage& stage = *stage_;
    if (stage.end == Stage::End::executor_instruction) {
      const Instruction& instruction = procedure_.instructions[stage.stop];
      std::vector<NodeValue> results =
          in_node(instruction.label, [&] { return execute(instruction); });
      for (size_t i = 0; i < instruction.outputs.size(); ++i) {
        if (instruction.outputs[i] != no_value)
          variables_[instruction.outputs[i]] = std::move(results.at(i));
      }
      return enter(stage.stop + 1, instruction.outputs, {});
    }
    // Small integers go to the next stage's prologue, which builds in no more of them than it must.
    fresh_ = stage.results;
    built_in_.clear();
    for (const ValueId value : stage.wanted) {
      NodeValue& variable = variables_[value];
      fresh_.push_back(value);
      if (variable.integers() != nullptr) continue;
      if (HostInts::can_hold(variable.tensor().layout())) {
        variable.set(HostInts::of(variable.tensor()));
      } else {
        built_in_.push_back(value);
      }
    }
    enter(stage.stop, fresh_, built_in_);
  }

  std::vector<NodeValue> execute(const Instruction& instruction) {
    if (instruction.kind == Instruction::Kind::random_key) {
      InstructionDetails& details = *instruction.details;
      return {tensor<int64_t>({details.seed, details.key_count++}, procedure_.host)};
    }
    std::vector<const NodeValue*> inputs;
    inputs.reserve(instruction.own_input_count);
    for (size_t i = 0; i < instruction.own_input_count; ++i)
      inputs.push_back(&content_of(instruction.inputs[i]));
    const NodeCall call = instruction.call(inputs, procedure_.host);
    const Translation& translation = *instruction.translation;
    if (instruction.kind == Instruction::Kind::on_containers) {
      const SettingsScope scope({.threads = options().threads, .fallback = options().fallback});
      return {translation.on_containers(call)};
    }
    const bool is_loop = translation.run_loop != nullptr;
    const std::string_view name = is_loop ? "body" : translation.select_branch(call);
    Executor inner(instruction.nested(name), context_);
    inner.capture_from(*this, instruction);
    if (is_loop) return translation.run_loop(call, inner);
    inner.run({});
    std::vector<NodeValue> results;
    results.reserve(instruction.outputs.size());
    for (size_t i = 0; i < instruction.outputs.size(); ++i) results.push_back(inner.output(i));
    return results;
  }

  const Procedure& procedure_;
  const RunContext& context_;
  bool is_whole_ = false;

  /// By value. A model of one stage has only its inputs here.
  std::vector<NodeValue> variables_;
  /// The inputs that are variables.
  std::vector<ValueId> given_;
  /// The captures that are constants of the stage around a nested graph. If there are any, that
  /// stage's serial number stands for them in the key.
  Constants captured_constants_;
  int64_t outer_serial_ = 0;

  /// The stages in the order in which they were last entered. The first `depth_` are of this pass.
  std::vector<StageRef> last_pass_;
  size_t depth_ = 0;
  const Stage* stage_ = nullptr;
  /// The results of the current stage's prologue.
  std::vector<HostInts> registers_;

  // These are kept only for their memory.
  StageKey key_;
  std::vector<ValueId> fresh_;
  std::vector<ValueId> built_in_;
  std::vector<int64_t> strides_;
  std::vector<Tensor> temporaries_;
  std::vector<od_tensor*> plan_inputs_;
  std::vector<od_tensor*> plan_outputs_;
};

/// Puts the inputs that only place slices on the host, so that one plan serves every position.
void read_positions(const Procedure& procedure, std::vector<NodeValue>& inputs) {
  for (ValueId value = 0; value < inputs.size(); ++value) {
    const Tensor& tensor = inputs[value].tensor();
    if (procedure.shape_uses[value] == Procedure::ShapeUse::position && tensor &&
        HostInts::can_hold(tensor.layout()))
      inputs[value].set(HostInts::of(tensor));
  }
}

}  // namespace

void run_model(const Procedure& procedure, const RunContext& context, std::vector<NodeValue> inputs,
               std::span<od_tensor*> outputs) {
  Executor executor(procedure, context);
  read_positions(procedure, inputs);
  executor.start_model(std::move(inputs));
  executor.finish_model(outputs);
}

std::vector<Tensor> run_model(const Procedure& procedure, const RunContext& context,
                              std::vector<NodeValue> inputs, std::vector<Tensor> outputs) {
  outputs.resize(procedure.outputs.size());
  return detail::fill_results(std::move(outputs), [&](od_tensor** slots, uint32_t count) {
    run_model(procedure, context, std::move(inputs), std::span(slots, count));
    return nullptr;
  });
}

std::vector<NodeValue> run_model_for_values(const Procedure& procedure, const RunContext& context,
                                            std::vector<NodeValue> inputs) {
  Executor executor(procedure, context);
  read_positions(procedure, inputs);
  executor.start_model(std::move(inputs));
  return executor.finish_model();
}

Plan only_plan(const Procedure& procedure, const RunContext& context,
               const std::vector<Tensor>& inputs) {
  Executor executor(procedure, context);
  const Stage& stage = executor.start_model({inputs.begin(), inputs.end()});
  if (stage.end == Stage::End::done && stage.plan) return *stage.plan;
  const size_t position = stage.stop - (stage.end == Stage::End::data_dependent_shape ? 1 : 0);
  throw Error(OD_UNSUPPORTED,
              fmt::format("the model is not one plan, since node {} depends on each run's data; "
                          "run it, or walk through its plans",
                          procedure.instructions[position].label));
}

}  // namespace opdock::onnx
