// Turns calls into a Program, taking for each the first route that works:
//   1. the device's kernel                          (route_kernel.cpp)
//   2. that kernel, after copies or widening casts  (route_kernel.cpp)
//   3. a region of that one call                    (route_region.cpp)
//   4. the operator's decomposition, or emulation   (route_decomposition.cpp)
//   5. the host                                     (route_host.cpp)
// A route is tried by adding its steps. If it declines on the way, they are taken back. Routes 2
// to 4 count only if all their own calls stay on the device.
#pragma once

#include <optional>
#include <span>

#include "base/override.hpp"
#include "calls/call_sink.hpp"
#include "calls/request.hpp"
#include "program/program.hpp"
#include "tensor/tensor.hpp"

namespace opdock::core {

class Lowering final : public CallSink {
 public:
  Lowering(Device& device, uint32_t threads) : program_{&device, threads}, device_(&device) {
    device.fix_options();
  }

  /// Memory that the caller supplies at each run. Such buffers are numbered in this order from 0.
  Value add_given(const Layout& layout, uint64_t alignment);
  Value add_constant(const Tensor& tensor);
  /// From now on a call on constants alone adds no step: `folder` makes it when the program is
  /// finished. Not for the program of an eager call, which is what that function finishes.
  void fold_constants(Dispatcher* folder, Constancy constancy) {
    folder_ = folder;
    program_.constancy = constancy;
  }
  /// The text must outlive the program.
  void set_label(std::string_view label) { label_ = label; }
  void set_label(std::string&& label) = delete;
  const Device& device() const { return *device_; }
  /// Makes room for about this many calls.
  void reserve(size_t calls);

  /// See OD_PLAN_PARTIAL_FALLBACK.
  void allow_partial_fallback() { has_partial_fallback_ = true; }

  Values add_call(Call call, std::span<const Value> targets, Overlap overlap) override;
  Values lower(Call call) { return add_call(std::move(call), {}, Overlap::none); }
  Value add_number(const od_value& number, const Layout& layout, const Operator& reader) override;
  Value allocate(const Layout& layout) override { return add_temporary(layout, *device_); }
  bool begin_loop(int64_t rounds) override;
  void end_loop() override;
  bool holds_parts() const override { return true; }

  /// Makes `value` the next result, copying it unless it can be handed over as it is.
  void add_fresh_result(Value value, bool row_major);
  /// For a view or a target, which the caller's memory holds already.
  void add_result(const Value& value) { program_.results.push_back(value); }

  bool is_given(const Value& value) const {
    return program_.buffers[value.buffer].kind == Buffer::Kind::given;
  }
  /// Whether a kernel has declined a call that reads a given buffer of less than the device's
  /// alignment, for which that may be the reason.
  bool may_need_aligned_inputs() const { return may_need_aligned_inputs_; }
  Program take() && { return std::move(program_); }

 private:
  friend class RegionLowering;

  struct OpenLoop {
    size_t first_step;
    int64_t rounds;
    uint64_t moved_before;
  };

  Value add_cast(const Value& source, DType dtype) override;
  void compute(Call& call, std::span<const Layout> results, std::span<const Value> targets,
               Overlap overlap, size_t decision);
  /// False unless a kernel of the device writes the call's output over its first input.
  bool update_in_place(Call& call, size_t decision);
  size_t open_decision(const Call& call, Synopsis signature);
  void route(Call& call, size_t decision);
  /// `body` may change the call's outputs only. It declines by giving the reason, or by throwing.
  /// Then all that it did is taken back, and the reason is noted.
  bool attempt(Call& call, size_t decision, od_route route,
               const std::function<std::string()>& body);

  /// Offers the call to a kernel of the current device.
  PreparedRef ask(const od_kernel& kernel, Call& call);
  std::string by_kernel(Call& call, const od_kernel& kernel, size_t decision);
  std::string by_adapted_kernel(Call& call, const od_kernel& kernel, size_t decision);
  bool widen(Call& call, const od_kernel& kernel);
  void lay_out(Call& call, size_t operand, const Layout& layout);
  bool grant_wishes(Call& call, const PreparedKernel& prepared);
  bool make_row_major(Call& call);
  void add_kernel_step(Call& call, PreparedRef prepared, size_t decision);

  std::string by_region(Call& call, const od_kernel& claimable, size_t decision);
  /// Gives a region the values of the constants that its plugin wants.
  void show_constants(Call& call);
  std::string add_region_step(Call& call, size_t decision, bool may_copy);

  std::string by_decomposition(Call& call);
  /// Whether the call is on wide elements that the device might handle as 32-bit words.
  bool might_emulate(const Call& call) const;
  std::string by_emulation(Call& call);

  std::string by_host(Call& call, Device& host, size_t decision);
  Value downloaded(const Value& value, Device& host, size_t decision);
  void add_transfer(Step::Kind kind, const Value& from, const Value& to, size_t decision);

  bool is_constant(const Value& value) const {
    return program_.buffers[value.buffer].kind == Buffer::Kind::constant && value.round_stride == 0;
  }
  /// The call's result as a derived constant, if it can be one, in the layout `wanted` if any.
  std::optional<Value> fold(const Call& call, const Layout* wanted);
  /// The cast of a number as a constant, unless its dtype cannot hold the number.
  std::optional<Value> cast_number(const Call& call);
  /// Replaces the aligned copy of a constant by the constant itself.
  void read_in_place(Value& value);
  void align_inputs(Call& call, size_t decision);

  Value add_buffer(Buffer buffer, const Layout& layout);
  Value add_temporary(const Layout& layout, Device& device);
  /// Casts if the dtypes differ. A free target stands for a new tensor.
  Value copy(const Value& source, const Value& target);
  Value copied(const Value& source, const Layout& layout);
  /// Makes `output` hold `computed`, copying only if that is needed.
  void deliver(const Value& computed, Value& output);

  Program program_;
  /// The program's device, or the host while a fallback is lowered.
  Device* device_;
  std::string_view label_;
  uint32_t depth_ = 0;
  bool may_use_host_ = true;
  bool has_partial_fallback_ = false;
  bool may_need_aligned_inputs_ = false;
  std::optional<OpenLoop> loop_;
  Dispatcher* folder_ = nullptr;
  uint64_t bytes_moved_ = 0;
};

}  // namespace opdock::core
