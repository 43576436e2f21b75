// A graph, lowered for one device.
#pragma once

#include <memory>
#include <vector>

#include "passes/dump.hpp"
#include "plan/description.hpp"
#include "plan/in_place_updates.hpp"
#include "plan/plan.hpp"
#include "plan/replay.hpp"
#include "program/footprint.hpp"
#include "program/frame.hpp"

namespace opdock::core {

struct Partition;

class DevicePlan final : public Plan {
 public:
  /// Lowers the graph, and takes next to none of the device's memory yet.
  DevicePlan(std::shared_ptr<Graph> graph, Device& device, const PlanSettings& settings,
             Dump& dump);

  /// Only before `finish`. See `footprint_of`.
  Footprint footprint(uint64_t enough) const { return footprint_of(*program_, enough); }
  bool uses_the_host() const;
  /// Applies the fallback policy, and brings the constants to the device. Then it can run.
  void finish();

  const od_plan_info& info() const override { return description_->info; }
  std::unique_ptr<od_explanation> explain() const override {
    return std::make_unique<od_explanation>(decisions());
  }
  const std::vector<Decision>& decisions() const { return program_->decisions; }

 private:
  struct Context {
    /// The bytes that the tensor at `index` of `bound` reaches.
    struct Extent {
      uintptr_t space;
      uint64_t start;
      uint64_t stop;
      size_t index;
      const Tensor* tensor;
    };

    explicit Context(std::shared_ptr<const Program> program) : frame(std::move(program)) {}
    /// Fills `overlaps`, when `bound` holds just the inputs. Refuses an output that is given twice.
    /// It passes over the outputs in `updates`.
    void find_overlaps(std::span<od_tensor*> outputs);

    Frame frame;
    Replay replay{frame};
    bool has_run = false;
    /// During a run: the inputs, and then the outputs, as the kernels get them.
    std::vector<TensorRef> bound;
    std::vector<bool> overlaps;
    /// The program's updates for which one tensor has been given.
    std::vector<InPlaceUpdate> updates;
    /// The buffers that are bound to those tensors, or to states.
    std::vector<uint32_t> resident;
    std::vector<Extent> extents;
  };

  Program lower(const Partition* regions);
  void describe();

  void execute(std::span<od_tensor* const> inputs, std::span<od_tensor*> outputs) override;
  void bind_inputs(Context& context, std::span<od_tensor* const> inputs,
                   std::span<od_tensor*> outputs) const;
  void check_constants() const;
  bool can_bind(const Tensor& tensor, uint64_t alignment) const;
  bool is_watched(const Tensor& tensor) const;
  TensorRef bindable(Tensor& input) const;
  void bind_outputs(Context& context, std::span<od_tensor*> outputs) const;
  TensorRef copy(Tensor& source, Tensor* target) const;
  std::unique_ptr<Context> borrow_context();

  PlanSettings settings_;
  std::vector<std::string> output_labels_;
  /// What the kernels were told of the inputs, beyond the size of their elements.
  uint64_t input_alignment_;
  /// By buffer.
  std::vector<bool> is_used_;
  std::vector<InPlaceUpdate> updates_;
  std::shared_ptr<Program> program_;
  /// Each concurrent run takes one.
  std::vector<std::unique_ptr<Context>> idle_contexts_;
  std::unique_ptr<Description> description_;
};

}  // namespace opdock::core
