// See onnx.h.
#pragma once

#include <opdock/onnx.h>

#include <filesystem>
#include <functional>
#include <map>
#include <opdock/cpp/plan.hpp>
#include <opdock/onnx_value.hpp>
#include <span>
#include <string>
#include <vector>

namespace opdock {

using NamedTensors = std::map<std::string, Tensor>;

/// See od_decoder. Model::decoder makes one.
class Decoder {
 public:
  /// Takes it over.
  explicit Decoder(od_decoder* decoder) : raw_(decoder) {}

  od_decoder* raw() const { return raw_.get(); }
  int64_t length() const { return od_decoder_length(raw()); }
  /// Takes [batch, tokens], and gives the logits [batch, vocabulary] of the next token.
  Tensor step(const Tensor& ids) {
    return Tensor::adopt(detail::result_of<od_tensor*>(od_decoder_step, raw(), ids.raw()));
  }
  /// Keeps the first `length` tokens.
  void rewind(int64_t length) { check(od_decoder_rewind(raw(), length)); }

 private:
  detail::Owned<od_decoder, od_decoder_destroy> raw_;
};

class Model {
 public:
  explicit Model(const std::filesystem::path& file, const PlanOptions& options = {}) {
    const od_plan_options raw_options = options.raw();
    const std::u8string path = file.u8string();
    raw_.reset(detail::result_of<od_model*>(
        od_model_open, reinterpret_cast<const char*>(path.c_str()), &raw_options));
  }
  /// See od_model_source for `weights` and `data_folder`, which may be empty.
  Model(const std::filesystem::path& file, const PlanOptions& options, const NamedTensors& weights,
        const std::filesystem::path& data_folder = {}) {
    const std::u8string path = file.u8string();
    od_model_source source{};
    source.path = reinterpret_cast<const char*>(path.c_str());
    create(source, options, weights, data_folder);
  }
  /// `bytes` are a serialized ModelProto, and are not needed afterwards.
  static Model from_bytes(std::span<const std::byte> bytes, const PlanOptions& options = {},
                          const NamedTensors& weights = {},
                          const std::filesystem::path& data_folder = {}) {
    od_model_source source{};
    source.bytes = bytes.data();
    source.byte_count = bytes.size();
    Model model;
    model.create(source, options, weights, data_folder);
    return model;
  }

  /// A model that gives only these outputs, and does only the work that they need.
  Model select(const std::vector<std::string>& outputs) const {
    std::vector<const char*> names;
    names.reserve(outputs.size());
    for (const std::string& name : outputs) names.push_back(name.c_str());
    Model selection;
    selection.raw_.reset(detail::result_of<od_model*>(od_model_select, raw(), names.data(),
                                                      static_cast<uint32_t>(names.size())));
    return selection;
  }

  od_model* raw() const { return raw_.get(); }
  Device device() const { return Device(info().device); }
  std::span<const od_model_port* const> inputs() const {
    return {info().inputs, info().input_count};
  }
  std::span<const od_model_port* const> outputs() const {
    return {info().outputs, info().output_count};
  }
  const od_model_metadata& metadata() const { return *info().metadata; }
  std::map<std::string, std::string> custom_metadata() const {
    const od_model_metadata& all = metadata();
    std::map<std::string, std::string> entries;
    for (uint32_t i = 0; i < all.custom_count; ++i)
      entries.emplace(all.custom_keys[i], all.custom_values[i]);
    return entries;
  }

  Plan prepare(const NamedTensors& inputs) const {
    const Split split(inputs);
    return Plan(detail::result_of<od_plan*>(od_model_prepare, raw(), split.names.data(),
                                            split.tensors.data(), split.count()));
  }

  /// Tensors given in `outputs` are written to; the others are made.
  std::vector<Tensor> run(const NamedTensors& inputs, std::vector<Tensor> outputs = {}) const {
    const Split split(inputs);
    if (outputs.empty()) outputs.resize(info().output_count);
    return detail::fill_results(std::move(outputs), [&](od_tensor** slots, uint32_t count) {
      return od_model_run(raw(), split.names.data(), split.tensors.data(), split.count(), slots,
                          count);
    });
  }

  /// For a model whose inputs or outputs are strings, sequences, maps or optionals.
  std::vector<ModelValue> run_values(const NamedValues& inputs) const {
    const SplitValues split(inputs);
    std::vector<const od_model_value*> made(info().output_count);
    std::vector<ModelValue> outputs;
    outputs.reserve(made.size());
    check(od_model_run_values(raw(), split.names.data(), split.values.data(), split.count(),
                              made.data(), info().output_count));
    for (const od_model_value* value : made) outputs.push_back(detail::take_value(value));
    return outputs;
  }

  /// `inputs` are those that a decoder cannot supply, such as an encoder's output.
  Decoder decoder(int64_t max_tokens, const NamedTensors& inputs = {}) const {
    const Split split(inputs);
    const od_decoder_options options{sizeof(od_decoder_options), max_tokens};
    return Decoder(detail::result_of<od_decoder*>(od_decoder_create, raw(), &options,
                                                  split.names.data(), split.tensors.data(),
                                                  split.count()));
  }

  struct Stage {
    Plan plan;
    std::vector<Tensor> inputs;
    bool is_whole;
  };

  /// `visit` gives false to end the walk.
  void walk(const NamedTensors& inputs, std::function<bool(const Stage&)> visit) const {
    const Split split(inputs);
    check(od_model_walk(raw(), split.names.data(), split.tensors.data(), split.count(), show_stage,
                        &visit));
  }
  /// The same for inputs of any kind.
  void walk_values(const NamedValues& inputs, std::function<bool(const Stage&)> visit) const {
    const SplitValues split(inputs);
    check(od_model_walk_values(raw(), split.names.data(), split.values.data(), split.count(),
                               show_stage, &visit));
  }

  /// Each plan that these inputs lead to, once, with its first inputs. The model is run only if it
  /// is several plans. A loop may make a plan in each round, hence `most`.
  std::vector<Stage> stages(const NamedTensors& inputs, size_t most = 100) const {
    return stages_of_values({inputs.begin(), inputs.end()}, most);
  }
  /// The same for inputs of any kind.
  std::vector<Stage> stages_of_values(const NamedValues& inputs, size_t most = 100) const {
    std::vector<Stage> found;
    walk_values(inputs, [&](const Stage& stage) {
      const auto is_same = [&](const Stage& other) { return other.plan.raw() == stage.plan.raw(); };
      if (std::none_of(found.begin(), found.end(), is_same)) found.push_back(stage);
      return !stage.is_whole && found.size() < most;
    });
    return found;
  }

 private:
  struct Split {
    explicit Split(const NamedTensors& inputs) {
      for (const auto& [name, tensor] : inputs) {
        names.push_back(name.c_str());
        tensors.push_back(tensor.raw());
      }
    }
    uint32_t count() const { return static_cast<uint32_t>(names.size()); }

    std::vector<const char*> names;
    std::vector<od_tensor*> tensors;
  };

  struct SplitValues {
    explicit SplitValues(const NamedValues& inputs) {
      forms.reserve(inputs.size());
      for (const auto& [name, value] : inputs) {
        names.push_back(name.c_str());
        values.push_back(&forms.emplace_back(value));
      }
    }
    uint32_t count() const { return static_cast<uint32_t>(names.size()); }

    std::vector<const char*> names;
    std::vector<detail::RawModelValue> forms;
    std::vector<const od_model_value*> values;
  };

  static od_status* show_stage(void* visit, const od_model_stage* shown) {
    return catch_as_status(od_status_create, [&] {
      od_plan_retain(shown->plan);
      Stage stage{Plan(shown->plan), {}, shown->is_whole != 0};
      for (od_tensor* input : std::span(shown->inputs, stage.plan.info().input_count))
        stage.inputs.push_back(Tensor::share(input));
      if (!(*static_cast<std::function<bool(const Stage&)>*>(visit))(stage))
        throw Error(OD_DECLINED, "");
    });
  }

  Model() = default;

  void create(od_model_source source, const PlanOptions& options, const NamedTensors& weights,
              const std::filesystem::path& data_folder) {
    const od_plan_options raw_options = options.raw();
    const std::u8string folder = data_folder.u8string();
    const Split split(weights);
    source.struct_size = sizeof(od_model_source);
    if (!folder.empty()) source.data_folder = reinterpret_cast<const char*>(folder.c_str());
    source.weight_count = split.count();
    source.weight_names = split.names.data();
    source.weights = split.tensors.data();
    raw_.reset(detail::result_of<od_model*>(od_model_create, &source, &raw_options));
  }

  const od_model_info& info() const { return *od_model_describe(raw()); }

  detail::Owned<od_model, od_model_destroy> raw_;
};

inline Tensor read_onnx_tensor(const std::filesystem::path& file, Device device = {}) {
  const std::u8string path = file.u8string();
  return Tensor::adopt(detail::result_of<od_tensor*>(
      od_onnx_read_tensor, reinterpret_cast<const char*>(path.c_str()), device.raw()));
}

inline ModelValue read_onnx_value(const std::filesystem::path& file, const od_model_port& port,
                                  Device device = {}) {
  const std::u8string path = file.u8string();
  return detail::take_value(detail::result_of<const od_model_value*>(
      od_onnx_read_value, reinterpret_cast<const char*>(path.c_str()), &port, device.raw()));
}

}  // namespace opdock
