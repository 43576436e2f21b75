#include "compiler.hpp"

#include <cmath>
#include <opdock/sdk/subgraph.hpp>
#include <utility>

#include "binary.hpp"
#include "instruction.hpp"

namespace sample {
namespace {

using namespace opdock;

enum class Form : uint8_t { elementwise, reduction, product, view };

struct Operation {
  const char* name;
  Form form;
  Function map;
  Function fold = nullptr;
  uint32_t dtype_count = 1;
};

constexpr std::array<od_dtype, 2> dtypes{OD_F32, OD_F16};

double first(double a, double /*b*/) { return a; }
double plus(double a, double b) { return a + b; }
double times(double a, double b) { return a * b; }
double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }

// With `cast`, opdock widens f16 for the others. It also decomposes what it can into these.
constexpr std::array<Operation, 17> operations{{
    {"cast", Form::elementwise, first, nullptr, 2},
    {"add", Form::elementwise, plus},
    {"sub", Form::elementwise, [](double a, double b) { return a - b; }},
    {"mul", Form::elementwise, times},
    {"div", Form::elementwise, [](double a, double b) { return a / b; }},
    {"maximum", Form::elementwise, larger},
    {"exp", Form::elementwise, [](double a, double /*b*/) { return std::exp(a); }},
    {"sqrt", Form::elementwise, [](double a, double /*b*/) { return std::sqrt(a); }},
    {"tanh", Form::elementwise, [](double a, double /*b*/) { return std::tanh(a); }},
    {"sum", Form::reduction, first, plus},
    {"max", Form::reduction, first, larger},
    {"matmul", Form::product, times, plus},
    {"reshape", Form::view, first},
    {"permute", Form::view, first},
    {"transpose", Form::view, first},
    {"slice", Form::view, first},
    {"expand", Form::view, first},
}};

constexpr auto claimables = [] {
  std::array<od_claimable, operations.size()> list{};
  for (size_t i = 0; i < list.size(); ++i) {
    list[i] = {.struct_size = sizeof(od_claimable),
               .schema_version = 1,
               .dtype_count = operations[i].dtype_count,
               .dtypes = dtypes.data(),
               .operator_name = operations[i].name,
               .data = &operations[i]};
  }
  return list;
}();

constexpr auto claimable_pointers = [] {
  std::array<const od_claimable*, claimables.size()> list{};
  for (size_t i = 0; i < list.size(); ++i) list[i] = &claimables[i];
  return list;
}();

void claim(sdk::Subgraph plan, std::span<uint32_t> regions) {
  for (uint32_t i = 0; i < plan.node_count(); ++i) {
    const od_node& node = plan.node(i);
    // The list speaks only of what a cast takes, and not of what it makes.
    if (node.call != nullptr && std::ranges::count(dtypes, node.call->outputs[0]->dtype) != 0)
      regions[i] = 1;
  }
  sdk::claim_connected(plan, regions, UINT32_MAX,
                       [](const od_node& /*producer*/, const od_node& /*reader*/) { return true; });
}

/// Every tensor is kept row-major, so a window's strides serve as they are.
void translate(const od_node& node, BinaryWriter& binary) {
  const auto& operation = *static_cast<const Operation*>(node.data);
  const sdk::Invocation call(node.call);
  const sdk::Operand out = call.output();
  const sdk::Operand a = call.operand(0);
  const sdk::Operand b = call.operand(node.input_count - 1);
  sdk::Axes outer =
      sdk::axes_of(operation.form == Form::reduction ? a.shape() : out.shape(), {out, a, b});
  sdk::Axes inner;
  if (operation.form == Form::reduction) {
    for (int64_t axis = 0; axis < out.rank(); ++axis) {
      if (out.extent(axis) == 1) inner.push_back(std::exchange(outer[axis], {}));
    }
  } else if (operation.form == Form::product) {
    sdk::Axis& columns = outer.back();
    sdk::Axis& rows = outer[outer.size() - 2];
    inner.push_back({a.extent(-1),
                     {0, std::exchange(columns.strides[1], 0), std::exchange(rows.strides[2], 0)}});
  } else if (operation.form == Form::view) {
    const std::vector<int64_t> dense = row_major_strides(out.shape());
    for (size_t axis = 0; axis < outer.size(); ++axis)
      outer[axis].strides = {dense[axis] * sdk::element_size(out), outer[axis].strides[0]};
  }
  binary.write(&operation - operations.data());
  binary.write(outer);
  binary.write(inner);
  for (const uint32_t number : {node.outputs[0], node.inputs[0], node.inputs[node.input_count - 1],
                                raw(a.dtype()), raw(out.dtype())})
    binary.write(number);
  binary.write(static_cast<int64_t>(out.raw()->offset));
}

Instruction load_instruction(BinaryReader& binary) {
  const Operation& operation = operations.at(binary.read<size_t>());
  return {operation.map,
          operation.fold,
          sdk::LoopNest(binary.read_axes()),
          sdk::LoopNest(binary.read_axes()),
          {binary.read<uint32_t>(), binary.read<uint32_t>(), binary.read<uint32_t>()},
          binary.read<DType>(),
          binary.read<DType>(),
          binary.read<uint64_t>()};
}

/// The part that takes a real compiler minutes. Small constants become part of the binary.
std::vector<std::byte> build(sdk::Subgraph region) {
  sdk::host->log(OD_LOG_INFO, "compiling a region");
  BinaryWriter binary;
  for (uint32_t i = 0; i < region.node_count(); ++i) translate(region.node(i), binary);
  for (const uint32_t input : region.inputs()) {
    const void* values = region.values(input);
    const auto size = static_cast<int64_t>(size_of(static_cast<DType>(region.tensor(input).dtype)));
    const int64_t bytes = values != nullptr ? element_count(region.shape(input)) * size : 0;
    binary.write(bytes);
    binary.write_bytes(values, static_cast<size_t>(bytes));
  }
  return std::move(binary.bytes);
}

class Program final : public sdk::Prepared {
 public:
  Program(sdk::Subgraph region, std::span<const std::byte> compiled, sdk::Preparation& preparation)
      : inputs_(region.inputs().begin(), region.inputs().end()),
        outputs_(region.outputs().begin(), region.outputs().end()),
        offsets_(region.tensor_count()) {
    std::vector<bool> is_output(region.tensor_count());
    for (const uint32_t tensor : outputs_) is_output[tensor] = true;
    BinaryReader binary(compiled);
    uint64_t bytes = 0;
    instructions_.reserve(region.node_count());
    for (uint32_t i = 0; i < region.node_count(); ++i) {
      instructions_.push_back(load_instruction(binary));
      const uint32_t made = region.node(i).outputs[0];
      if (is_output[made]) continue;
      offsets_[made] = bytes;
      bytes += static_cast<uint64_t>(element_count(region.shape(made))) * sizeof(float);
    }
    constants_.resize(inputs_.size());
    for (std::vector<std::byte>& constant : constants_)
      constant = binary.read_list<std::byte>(binary.read<size_t>());
    preparation.request_workspace(bytes);
    // The host keeps programs in memory too, and bounds that by what they say they hold.
    preparation.add_prepared_bytes(sizeof(Program) + 2 * compiled.size());
  }

  void run(const sdk::Invocation& call) const override {
    std::vector<std::byte*> addresses(offsets_.size());
    for (size_t i = 0; i < addresses.size(); ++i) addresses[i] = call.workspace() + offsets_[i];
    const std::vector<sdk::Operand> given = call.operands(0);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      addresses[inputs_[i]] =
          constants_[i].empty() ? given[i].data() : const_cast<std::byte*>(constants_[i].data());
    }
    for (uint32_t i = 0; i < outputs_.size(); ++i) addresses[outputs_[i]] = call.output(i).data();
    for (const Instruction& instruction : instructions_) instruction.execute(addresses);
  }

 private:
  std::vector<uint32_t> inputs_;
  std::vector<uint32_t> outputs_;
  /// Of the other tensors, in the workspace.
  std::vector<uint64_t> offsets_;
  std::vector<Instruction> instructions_;
  /// For each input, its values if the binary holds them.
  std::vector<std::vector<std::byte>> constants_;
};

std::unique_ptr<sdk::Prepared> compile(sdk::Subgraph region, const sdk::Invocation& /*signature*/,
                                       sdk::Preparation& preparation) {
  if (const auto stored = preparation.find_compiled(); !stored.empty())
    return std::make_unique<Program>(region, stored, preparation);
  const std::vector<std::byte> compiled = build(region);
  // One call is compiled sooner than a file is written.
  if (region.node_count() > 1) preparation.store_compiled(compiled);
  return std::make_unique<Program>(region, compiled, preparation);
}

}  // namespace

const od_subgraphs_extension compiler{.struct_size = sizeof(od_subgraphs_extension),
                                      .claimable_count = claimable_pointers.size(),
                                      .claimables = claimable_pointers.data(),
                                      .claim = sdk::adapters::claim<claim>,
                                      .compile = sdk::adapters::compile<compile>,
                                      .run = sdk::adapters::run_prepared,
                                      .release = sdk::adapters::release,
                                      .max_value_bytes = 65536};

}  // namespace sample
