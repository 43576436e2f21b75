// Keeps the calls that are made on its placeholders.
#pragma once

#include <opdock/c/plan.h>

#include <memory>
#include <string>
#include <vector>

#include "dispatch/call.hpp"
#include "tensor/tensor.hpp"

namespace opdock::core {

/// Owns all that its od_recorded_call points to.
class RecordedCall {
 public:
  RecordedCall(const Operator& op, std::string label, std::span<const od_value> args,
               std::vector<TensorRef> results);
  RecordedCall(const RecordedCall&) = delete;
  RecordedCall& operator=(const RecordedCall&) = delete;

  const Operator& op() const { return *static_cast<const Operator*>(view_.op); }
  const std::string& label() const { return label_; }
  std::span<const od_value> args() const { return args_; }
  const std::vector<TensorRef>& inputs() const { return inputs_; }
  const std::vector<TensorRef>& results() const { return results_; }
  const od_recorded_call& view() const { return view_; }

 private:
  std::string label_;
  std::vector<schema::Attribute> attributes_;
  std::vector<std::vector<od_tensor*>> lists_;
  std::vector<od_value> args_;
  std::vector<TensorRef> inputs_;
  std::vector<TensorRef> results_;
  std::vector<od_tensor*> result_handles_;
  od_recorded_call view_{};
};

struct Recording {
  std::vector<std::string> input_names;
  std::vector<TensorRef> inputs;
  std::vector<std::shared_ptr<const RecordedCall>> calls;
};

class Recorder : public std::enable_shared_from_this<Recorder> {
 public:
  TensorRef add_input(std::string name, const Layout& layout);
  void set_label(std::string label) { label_ = std::move(label); }
  const Recording& recording() const { return recording_; }

  /// Refuses another recorder's placeholder.
  void check_own(const Tensor& tensor) const;

  /// Checks a call and adds it to the recorder of `placeholder`, which is among its arguments.
  static void record(const Tensor& placeholder, const Operator& op, std::span<const od_value> args,
                     std::span<od_tensor*> results);

 private:
  Recording recording_;
  std::string label_;
};

std::vector<od_tensor*> handles_of(const std::vector<TensorRef>& tensors);

}  // namespace opdock::core
