#include "kernels/product/fusion.hpp"

#include <string_view>

#include "kernels/matrix.hpp"
#include "kernels/window.hpp"

namespace opdock::gpu {
namespace {

constexpr uint32_t bias_argument = sdk::FusedMatmulArgs::bias_index;
constexpr uint32_t addend_argument = sdk::FusedMatmulArgs::addend_index;
static_assert(bias_argument == sdk::FusedConvArgs::bias_index &&
              addend_argument == sdk::FusedConvArgs::addend_index);

bool walks_by(sdk::Operand operand, Ints strides) {
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.extent(axis) != 1 && operand.stride(axis) != strides[axis]) return false;
  }
  return true;
}

od_invocation with_arguments(const od_invocation& call, std::span<const od_value> args) {
  od_invocation other = call;
  other.args = args.data();
  other.arg_count = static_cast<uint32_t>(args.size());
  return other;
}

class LibraryFusion final : public sdk::Prepared {
 public:
  LibraryFusion(const od_invocation& signature, od_preparation& answer)
      : library_(*static_cast<const od_kernel*>(answer.state)),
        is_conv_(std::string_view(library_.operator_name) == "conv"),
        activation_(signature
                        .args[is_conv_ ? sdk::FusedConvArgs::activation_index
                                       : sdk::FusedMatmulArgs::activation_index]
                        .as.integer) {
    const sdk::Invocation call(&signature);
    has_pass_ = call.operand(addend_argument) || activation_ != 0;
    // Where there is a pass anyway, it adds a matrix's bias, which not every library can.
    pass_adds_bias_ = !is_conv_ && has_pass_ && call.operand(bias_argument);
    od_status* refusal = offer(signature, answer);
    if (refusal != nullptr && !is_conv_ && !has_pass_ && call.operand(bias_argument)) {
      sdk::host->status_free(refusal);
      has_pass_ = pass_adds_bias_ = true;
      refusal = offer(signature, answer);
    }
    sdk::check(refusal);
    state_ = answer.state;
  }

  ~LibraryFusion() override { library_.release(state_); }

  void run(const sdk::Invocation& call) const override {
    sdk::check(as_plain_call(
        *call.raw(), [&](const od_invocation* plain) { return library_.run(state_, plain); }));
    if (!has_pass_) return;
    const od_value* given = call.raw()->args;
    const od_value sum = od_box_operand(call.output().raw());
    const bool has_addend = static_cast<bool>(call.operand(addend_argument));
    const od_value args[] = {sum,
                             pass_adds_bias_ ? given[bias_argument] : sum,
                             has_addend ? given[addend_argument] : sum,
                             od_box_bool(pass_adds_bias_ ? 1 : 0),
                             od_box_bool(has_addend ? 1 : 0),
                             od_box_int(activation_)};
    // Planned only now, since the library chooses the output's strides.
    const od_invocation raw = with_arguments(*call.raw(), args);
    const sdk::Invocation pass(&raw);
    prepare_map(finishing_mapper(call.output().dtype()), pass)->run(pass);
  }

 private:
  template <class Use>
  od_status* as_plain_call(const od_invocation& call, Use use) const {
    const od_value* given = call.args;
    const od_value bias = pass_adds_bias_ ? od_box_none() : given[bias_argument];
    std::array<od_value, 7> args{given[0], given[1], bias, od_box_float(1), od_box_float(1)};
    if (is_conv_) std::copy_n(given + addend_argument + 1, 4, args.begin() + addend_argument);
    const od_invocation plain = with_arguments(call, std::span(args).first(is_conv_ ? 7 : 5));
    return use(&plain);
  }

  od_status* offer(const od_invocation& signature, od_preparation& answer) const {
    answer.state = library_.data;
    return as_plain_call(
        signature, [&](const od_invocation* plain) { return library_.prepare(plain, &answer); });
  }

  const od_kernel& library_;
  bool is_conv_;
  int64_t activation_;
  bool has_pass_ = false;
  bool pass_adds_bias_ = false;
  const void* state_ = nullptr;
};

}  // namespace

Epilogue fused_epilogue(const sdk::Invocation& call, sdk::Preparation& preparation,
                        Ints out_strides, Activation activation) {
  const sdk::Operand addend = call.operand(addend_argument);
  if (addend && !walks_by(addend, out_strides)) {
    const sdk::Operand out = call.output();
    if (preparation.outputs_are_free() || walks_by(out, sdk::strides_like(out.shape(), out)))
      preparation.request_strides(addend, out_strides);
    sdk::decline("the addend is not laid out like the output");
  }
  return {.has_addend = static_cast<bool>(call.operand(bias_argument)),
          .has_residual = static_cast<bool>(addend),
          .activation = activation};
}

std::optional<od_kernel> fused_through(const od_kernel& library) {
  const std::string_view name = library.operator_name;
  if (name != "gemm" && name != "conv") return std::nullopt;
  od_kernel fused = library;
  fused.operator_name = name == "conv" ? "fused_conv" : "fused_matmul";
  fused.data = &library;
  fused.prepare = [](const od_invocation* signature, od_preparation* answer) {
    return sdk::guard([&] {
      std::unique_ptr<sdk::Prepared> prepared =
          std::make_unique<LibraryFusion>(*signature, *answer);
      answer->state = prepared.release();
    });
  };
  fused.run = sdk::adapters::run_prepared;
  fused.release = sdk::adapters::release;
  fused.pack = nullptr;
  return fused;
}

}  // namespace opdock::gpu
