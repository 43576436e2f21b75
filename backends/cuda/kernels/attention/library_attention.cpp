#include "kernels/attention/library_attention.hpp"

#include "kernels/attention/attention.hpp"
#include "kernels/planning/library_kernel.hpp"

namespace opdock::gpu {
namespace {

Walk<1, 4> walk_over_packs(sdk::Operand heads) {
  constexpr int64_t pack_size = MagnitudeCheck::pack_size;
  sdk::Axes axes;
  for (int axis = 0; axis < 3; ++axis)
    axes.push_back({heads.extent(axis), {sdk::byte_stride(heads, axis)}});
  axes.push_back({heads.extent(3) / pack_size, {pack_size * sdk::byte_stride(heads, 3)}});
  return Walk<1, 4>(axes);
}

/// See Note [Huge scores].
class LibraryAttention final : public sdk::Prepared {
 public:
  LibraryAttention(const od_kernel& library, const od_invocation& signature, od_preparation& answer)
      : library_(library) {
    answer.state = library.data;
    sdk::check(library.prepare(&signature, &answer));
    state_ = {answer.state, library.release};

    const sdk::AttentionArgs args(&signature);
    check_ = {walk_over_packs(args.query()), walk_over_packs(args.key()),
              largest_trusted_element(args.key().extent(3), args.scale())};
    flag_index_ = (answer.workspace_bytes + sizeof(unsigned) - 1) / sizeof(unsigned);
    answer.workspace_bytes = (flag_index_ + 1) * sizeof(unsigned);
  }

  void run(const sdk::Invocation& call) const override {
    unsigned* const flag = call.workspace<unsigned>() + flag_index_;
    check(cudaMemsetAsync(flag, 0, sizeof(*flag), stream_of(call)), "clearing a flag");
    launch_magnitude_check(check_, call, flag);
    sdk::check(library_.run(state_.get(), call.raw()));
    // Planned only now, since the library chooses the output's strides.
    AttentionPlan again = plan_tiled_attention(sdk::AttentionArgs(call.raw()));
    again.only_if = flag;
    launch_tiled_attention(again, call);
  }

 private:
  const od_kernel& library_;
  MagnitudeCheck check_;
  /// It follows the library's part of the workspace.
  uint64_t flag_index_ = 0;
  std::unique_ptr<const void, void (*)(const void*)> state_{nullptr, nullptr};
};

}  // namespace

od_kernel attention_through(const od_kernel& library) {
  return kernel_around<construct<LibraryAttention>>(library, "attention");
}

}  // namespace opdock::gpu
