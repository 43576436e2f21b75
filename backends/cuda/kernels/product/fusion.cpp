#include "kernels/product/fusion.hpp"

#include <string_view>

#include "kernels/matrix.hpp"
#include "kernels/planning/formats.hpp"
#include "kernels/planning/library_kernel.hpp"
#include "kernels/product/reformatted.hpp"
#include "kernels/window.hpp"

namespace opdock::gpu {
namespace {

using AffineArgs = sdk::FusedConvAffineArgs;

constexpr uint32_t bias_argument = sdk::FusedMatmulArgs::bias_index;
constexpr uint32_t addend_argument = sdk::FusedMatmulArgs::addend_index;
static_assert(bias_argument == sdk::FusedConvArgs::bias_index &&
              addend_argument == sdk::FusedConvArgs::addend_index);
static_assert(bias_argument == AffineArgs::bias_index &&
              addend_argument == AffineArgs::addend_index &&
              uint32_t{sdk::FusedConvArgs::activation_index} == AffineArgs::activation_index);

od_invocation with_arguments(const od_invocation& call, std::span<const od_value> args) {
  od_invocation other = call;
  other.args = args.data();
  other.arg_count = static_cast<uint32_t>(args.size());
  return other;
}

/// Replaces the call's output by activation((output + bias) * scale + addend). Each of the three is
/// absent or has the output's shape.
void finish_in_place(const sdk::Invocation& call, sdk::Operand bias, sdk::Operand scale,
                     sdk::Operand addend, int64_t activation) {
  const sdk::Operand sum = call.output();
  const auto boxed = [&](sdk::Operand operand) {
    return od_box_operand((operand ? operand : sum).raw());
  };
  const od_value args[] = {boxed(sum),
                           boxed(bias),
                           boxed(scale),
                           boxed(addend),
                           od_box_bool(bias ? 1 : 0),
                           od_box_bool(scale ? 1 : 0),
                           od_box_bool(addend ? 1 : 0),
                           od_box_int(activation)};
  // Planned only now, since the library chooses the output's strides.
  const od_invocation raw = with_arguments(*call.raw(), args);
  const sdk::Invocation pass(&raw);
  prepare_map(finishing_mapper(sum.dtype()), pass)->run(pass);
}

/// A vector with a value for each filter, broadcast to the shape of a convolution's output.
class PerFilter {
 public:
  PerFilter(sdk::Operand values, sdk::Operand out) {
    if (!values) return;
    strides_[1] = values.stride(0);
    raw_ = *values.raw();
    raw_.rank = out.raw()->rank;
    raw_.shape = out.raw()->shape;
    raw_.strides = strides_.data();
  }
  PerFilter(const PerFilter&) = delete;
  PerFilter& operator=(const PerFilter&) = delete;

  /// Absent if the vector is.
  sdk::Operand operand() const { return raw_.rank != 0 ? sdk::Operand(&raw_) : sdk::Operand(); }

 private:
  std::array<int64_t, 2 + Padding::axes> strides_{};
  od_operand raw_{};
};

/// Whether a library should get x with its channels last. On tensor cores it would otherwise
/// transpose x and the result in each call. The result keeps that format, so the later layers of a
/// network need no copy.
bool prefers_channels_last(const sdk::ConvArgs& args, const od_preparation& answer) {
  const DType dtype = args.x().dtype();
  return (is_half(dtype) || (dtype == DType::f32 && device_of(args).allows_tf32)) &&
         (answer.outputs_are_free != 0 || has_format(args.out(), true));
}

/// A library's convolution, of x and a weight in one format. The library may have no engine that
/// adds a bias and keeps NaN, and a pass over its result then adds that.
class LibraryConvolution final : public sdk::Prepared {
 public:
  LibraryConvolution(const od_kernel& library, const od_invocation& signature,
                     od_preparation& answer)
      : library_(library) {
    const sdk::ConvArgs args(&signature);
    if (prefers_channels_last(args, answer)) x_ = Reformatted::channels_last(args.x());
    od_status* refusal = offer(args, answer);
    if (refusal != nullptr && x_) {
      sdk::host->status_free(refusal);
      x_.reset();
      refusal = offer(args, answer);
    }
    sdk::check(refusal);
    state_ = {answer.state, library_.release};
    if (x_) x_->reserve(args.x(), answer);
    if (weight_) weight_->reserve(args.weight(), answer);
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::ConvArgs args(call.raw());
    const od_operand x = x_ ? x_->made_for(call, args.x()) : *args.x().raw();
    const od_operand weight =
        weight_ ? weight_->made_for(call, args.weight()) : *args.weight().raw();
    sdk::check(as_library_call(*call.raw(), x, weight, [&](const od_invocation* plain) {
      return library_.run(state_.get(), plain);
    }));
    if (pass_adds_bias_)
      finish_in_place(call, PerFilter(args.bias(), args.out()).operand(), {}, {}, 0);
  }

  void pack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    if (weight_) weight_->pack(call);
  }
  void unpack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    if (weight_) weight_->unpack(call);
  }

 private:
  /// With the bias, and then without it.
  od_status* offer(const sdk::ConvArgs& args, od_preparation& answer) {
    const od_operand x = x_ ? x_->described(args.x()) : *args.x().raw();
    weight_ = Reformatted::weight_for(sdk::Operand(&x), args.weight());
    const od_operand weight = weight_ ? weight_->described(args.weight()) : *args.weight().raw();
    const auto prepare = [&](const od_invocation* call) {
      answer.state = library_.data;
      return library_.prepare(call, &answer);
    };
    pass_adds_bias_ = false;
    od_status* refusal = as_library_call(*args.raw(), x, weight, prepare);
    if (refusal == nullptr || !args.bias()) return refusal;
    sdk::host->status_free(refusal);
    pass_adds_bias_ = true;
    return as_library_call(*args.raw(), x, weight, prepare);
  }

  template <class Use>
  od_status* as_library_call(const od_invocation& call, const od_operand& x,
                             const od_operand& weight, Use use) const {
    std::array<od_value, 7> args{};
    std::copy_n(call.args, args.size(), args.begin());
    if (x_) args[sdk::ConvArgs::x_index] = od_box_operand(&x);
    if (weight_) args[sdk::ConvArgs::weight_index] = od_box_operand(&weight);
    if (pass_adds_bias_) args[bias_argument] = od_box_none();
    const od_invocation plain = with_arguments(call, args);
    return use(&plain);
  }

  const od_kernel& library_;
  std::optional<Reformatted> x_;
  std::optional<Reformatted> weight_;
  bool pass_adds_bias_ = false;
  std::unique_ptr<const void, void (*)(const void*)> state_{nullptr, nullptr};
};

/// A library's product, and a pass for the part of the epilogue that the library leaves.
class LibraryFusion final : public sdk::Prepared {
 public:
  LibraryFusion(const od_kernel& library, const od_invocation& signature, od_preparation& answer,
                bool is_affine)
      : library_(library),
        is_conv_(std::string_view(library_.operator_name) == "conv"),
        is_affine_(is_affine),
        activation_(signature
                        .args[is_conv_ ? sdk::FusedConvArgs::activation_index
                                       : sdk::FusedMatmulArgs::activation_index]
                        .as.integer) {
    const sdk::Invocation call(&signature);
    const auto has_addend = static_cast<bool>(call.operand(addend_argument));
    // Where there is a pass anyway, it adds a matrix's bias and addend, which not every library
    // can.
    has_pass_ = activation_ != 0 || (is_conv_ && has_addend);
    od_status* refusal = offer(signature, answer);
    if (refusal != nullptr && !is_conv_ && !has_pass_ &&
        (has_addend || call.operand(bias_argument))) {
      sdk::host->status_free(refusal);
      has_pass_ = true;
      refusal = offer(signature, answer);
    }
    sdk::check(refusal);
    state_ = answer.state;
  }

  ~LibraryFusion() override { library_.release(state_); }

  void run(const sdk::Invocation& call) const override {
    sdk::check(as_plain_call(
        *call.raw(), [&](const od_invocation* plain) { return library_.run(state_, plain); }));
    const sdk::Operand addend = call.operand(addend_argument);
    if (is_affine_) {
      const AffineArgs args(call);
      finish_in_place(call, PerFilter(args.pre_shift(), args.out()).operand(),
                      PerFilter(args.scale(), args.out()).operand(),
                      PerFilter(args.shift(), args.out()).operand(), addend ? 0 : activation_);
      if (!addend) return;
    }
    if (!has_pass_) return;
    finish_in_place(call, is_conv_ ? sdk::Operand() : call.operand(bias_argument), {}, addend,
                    activation_);
  }

  void pack(std::string_view format, const sdk::Invocation& call) const override {
    sdk::check(library_.pack(state_, std::string(format).c_str(), call.raw()));
  }
  void unpack(std::string_view format, const sdk::Invocation& call) const override {
    sdk::check(library_.unpack(state_, std::string(format).c_str(), call.raw()));
  }

 private:
  template <class Use>
  od_status* as_plain_call(const od_invocation& call, Use use) const {
    const od_value* given = call.args;
    std::array<od_value, 7> args{given[0], given[1], od_box_none(), od_box_none(), od_box_int(0)};
    if (is_conv_) {
      args[bias_argument] = given[bias_argument];
      std::copy_n(given + addend_argument + 1, 4, args.begin() + addend_argument);
    } else if (!has_pass_) {
      std::copy_n(given + bias_argument, 2, args.begin() + bias_argument);
    }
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
  bool is_affine_;
  int64_t activation_;
  bool has_pass_ = false;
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

od_kernel completed(const od_kernel& library) {
  const std::string_view name = library.operator_name;
  if (name == "fused_matmul")
    return kernel_around<construct<LibraryFusion, false>>(library, "fused_matmul");
  if (name == "conv") return kernel_around<construct<LibraryConvolution>>(library, "conv");
  return library;
}

std::vector<od_kernel> fused_through(const od_kernel& library) {
  if (std::string_view(library.operator_name) != "conv") return {};
  return {kernel_around<construct<LibraryFusion, false>>(library, "fused_conv"),
          kernel_around<construct<LibraryFusion, true>>(library, "fused_conv_affine")};
}

}  // namespace opdock::gpu
