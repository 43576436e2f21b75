// An open model: its ports, its procedure, and the stages that its runs have prepared.
#pragma once

#include <opdock/onnx.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "decoding/in_place.hpp"
#include "reading/metadata.hpp"
#include "reading/supplied_weights.hpp"
#include "reading/tensor_loader.hpp"
#include "running/executor.hpp"
#include "running/ports.hpp"

namespace opdock::onnx {

/// See od_model_source. The paths are UTF-8.
struct ModelSource {
  std::optional<std::string> path{};
  std::span<const std::byte> bytes{};
  std::string data_folder{};
  SuppliedWeights weights{};
};

}  // namespace opdock::onnx

struct od_model {
 public:
  /// The caller's reference lasts until `close`. Decoders and selections hold others.
  static od_model* open(const opdock::onnx::ModelSource& source, opdock::PlanOptions options);
  /// See od_model_select. It is closed like any model.
  od_model* select(std::span<const char* const> output_names) const;
  void close() { std::exchange(self_, nullptr); }
  std::shared_ptr<const od_model> share() const { return self_; }

  od_model(const opdock::onnx::GraphProto& graph, opdock::onnx::TensorLoader& loader,
           std::shared_ptr<const opdock::onnx::Metadata> metadata,
           std::shared_ptr<opdock::onnx::StringTable> strings, const opdock::PlanOptions& options);
  /// `outputs` are positions among those of `whole`.
  od_model(const od_model& whole, opdock::List<size_t> outputs);

  const od_model_info& info() const { return info_; }
  const opdock::PlanOptions& options() const { return options_; }
  const opdock::onnx::Procedure& procedure() const { return procedure_; }
  const opdock::onnx::Ports& inputs() const { return inputs_; }
  const opdock::onnx::Ports& outputs() const { return outputs_; }
  opdock::onnx::InPlaceDecoding& in_place_decoding() const { return in_place_decoding_; }

  /// The tensors in the graph's order, as the functions below take them.
  std::vector<opdock::Tensor> match(std::span<const char* const> names,
                                    std::span<od_tensor* const> tensors) const;
  opdock::Plan prepare(const std::vector<opdock::Tensor>& inputs) const;
  void run(const std::vector<opdock::Tensor>& inputs, std::span<od_tensor*> outputs) const;
  std::vector<opdock::Tensor> run(const std::vector<opdock::Tensor>& inputs) const;
  /// See od_model_run_values.
  std::vector<opdock::ModelValue> run_values(std::span<const char* const> names,
                                             std::span<const opdock::ModelValue> inputs,
                                             const opdock::onnx::PlanVisitor& visit = {}) const;
  void check_output_count(size_t count) const;

 private:
  static od_model* hand_over(std::unique_ptr<od_model> model);
  od_model_info describe() const;

  /// The model that this one was selected from, if any. First, since the procedure points into it.
  std::shared_ptr<const od_model> whole_;
  std::shared_ptr<const opdock::onnx::Metadata> metadata_;
  /// It does not change once the procedure is loaded.
  std::shared_ptr<opdock::onnx::StringTable> strings_;
  opdock::PlanOptions options_;
  // Before the ports, so that unsupported operators are named ahead of the types that they bring.
  opdock::onnx::Procedure procedure_;
  mutable opdock::onnx::StageCache stages_;
  opdock::onnx::Ports inputs_;
  opdock::onnx::Ports outputs_;
  od_model_info info_ = describe();
  mutable opdock::onnx::InPlaceDecoding in_place_decoding_;
  std::shared_ptr<const od_model> self_;
};
