// One call of an operator, with everything that the kit varies about it.
#pragma once

#include "conform/operators/sizes.hpp"
#include "conform/worker/subject.hpp"

namespace opdock::conform {

/// What the trials of a case share.
struct Theme {
  const Entry* entry;
  const Forms* forms;
  DType dtype;
  Via via;
  const Recipe* recipe;
  /// For Via::kernel.
  const od_kernel* kernel;
  /// The plugin has no kernel for it but can claim it, so it gets the trials that a kernel would.
  bool stands_alone = false;

  /// Those of the recipe's values that suit the operator. If there are none, there is no case.
  std::vector<Values> values() const;
  uint32_t trial_count(bool is_full) const;
};

enum class Target : uint8_t { free, given, in_place };
enum class Placement : uint8_t {
  guarded,
  tight,
  far,
  bare  ///< As the plugin allocates it.
};

struct Trial {
  struct Input {
    size_t arg;
    Array array;
    bool is_constant = false;
  };

  /// `index` counts from 0 within the case.
  Trial(const Theme& theme, uint32_t index, Random random, Draws& draws);

  const schema::Operator& op() const { return entry->schema; }
  /// The same call with other elements.
  Trial reseeded(uint64_t step) const;
  /// The arguments, with `tensors[i]` for `inputs[i]`.
  std::vector<Value> arguments(const std::vector<Tensor>& tensors) const;
  /// An output before the call: garbage between guards.
  Array blank_output(DType output_dtype, const Shape& shape, const Shape* strides = nullptr) const;
  /// The first input that such an output could be, if the trial is in place.
  std::optional<size_t> overwritten_input(DType output_dtype, Ints shape) const;
  /// For people.
  std::vector<std::string> describe() const;

  const Entry* entry;
  DType dtype;
  /// One for each argument; empty for a tensor.
  std::vector<schema::Attribute> attributes;
  std::vector<Input> inputs;
  ValueSource source;
  bool has_bad_index = false;
  Target target = Target::free;
  Layout output_layout = Layout::dense;
  std::byte garbage{};
  Placement placement = Placement::guarded;
  uint32_t threads = 1;
  /// Whether the stream is synchronized before the results are read, or only by reading them.
  bool synchronizes = false;

 private:
  void fill_inputs();

  Via via_;
};

}  // namespace opdock::conform
