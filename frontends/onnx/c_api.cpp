// The functions of onnx.h.
#include <opdock/onnx.h>

#include "decoding/decoder.hpp"
#include "error_context.hpp"
#include "reading/element_type.hpp"
#include "reading/value_file.hpp"

using namespace opdock;

namespace {

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(OD_INVALID_ARGUMENT, std::string(name) + " must not be NULL");
  return pointer;
}

template <class T>
std::span<T> array_of(T* elements, uint64_t count, const char* name) {
  return {count == 0 ? elements : required(elements, name), count};
}

PlanOptions options_of(const od_plan_options* given) {
  if (given == nullptr) return {};
  if (!OD_HAS_FIELD(od_plan_options, given, device)) {
    throw Error(OD_INVALID_ARGUMENT, "options: set struct_size to sizeof(od_plan_options)");
  }
  constexpr uint32_t known =
      OD_PLAN_NO_REWRITES | OD_PLAN_FIXED_CONSTANTS | OD_PLAN_PARTIAL_FALLBACK;
  if ((given->flags & ~known) != 0) {
    throw Error(OD_INVALID_ARGUMENT,
                "options: pass OD_PLAN_ constants as flags, or upgrade opdock");
  }
  return {.device = Device(given->device),
          .threads = given->threads,
          .fallback = static_cast<Fallback>(given->fallback),
          .rewrites = (given->flags & OD_PLAN_NO_REWRITES) == 0,
          .partial_fallback = (given->flags & OD_PLAN_PARTIAL_FALLBACK) != 0};
}

onnx::ModelSource source_of(const od_model_source* given) {
  required(given, "source");
  if (!OD_HAS_FIELD(od_model_source, given, weights))
    throw Error(OD_INVALID_ARGUMENT, "source: set struct_size to sizeof(od_model_source)");
  onnx::ModelSource source;
  if (given->path == nullptr) {
    if (given->byte_count != 0) required(given->bytes, "source: bytes");
    source.bytes = {static_cast<const std::byte*>(given->bytes), given->byte_count};
  } else if (given->bytes == nullptr) {
    source.path = given->path;
  } else {
    throw Error(OD_INVALID_ARGUMENT, "source: give a path or bytes, but not both");
  }
  if (given->data_folder != nullptr) source.data_folder = given->data_folder;
  const auto names = array_of(given->weight_names, given->weight_count, "source: weight_names");
  const auto weights = array_of(given->weights, given->weight_count, "source: weights");
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = required(names[i], "source: the name of a weight");
    const Tensor weight = Tensor::share(required(weights[i], "source: a weight"));
    if (!source.weights.emplace(name, weight).second)
      throw Error(OD_INVALID_ARGUMENT, "source: the weight '" + name + "' is given twice");
  }
  return source;
}

std::vector<Tensor> inputs_of(const od_model* model, const char* const* names,
                              od_tensor* const* inputs, uint32_t count) {
  return required(model, "model")
      ->match(array_of(names, count, "names"), array_of(inputs, count, "inputs"));
}

std::vector<ModelValue> values_of(const od_model_value* const* inputs, uint32_t count) {
  std::vector<ModelValue> values;
  values.reserve(count);
  for (const od_model_value* input : array_of(inputs, count, "inputs")) {
    if (!OD_HAS_FIELD(od_model_value, required(input, "an input"), strings))
      throw Error(OD_INVALID_ARGUMENT, "an input: set struct_size to sizeof(od_model_value)");
    if (input->kind > OD_MODEL_VALUE_NONE)
      throw Error(OD_INVALID_ARGUMENT, "an input: pass an OD_MODEL_VALUE_ constant as its kind");
    array_of(input->tensors, input->tensor_count, "an input's tensors");
    array_of(input->keys, input->key_count, "an input's keys");
    for (const od_model_string& text :
         array_of(input->strings, input->string_count, "an input's strings"))
      array_of(text.bytes, text.byte_count, "the bytes of an input's string");
    values.push_back(detail::copy_of(*input));
  }
  return values;
}

struct ValueContent {
  ModelValue content;
};

/// An od_model_value that owns what it points to. The content is a base so that it is made first.
struct MadeValue : ValueContent, detail::RawModelValue {
  explicit MadeValue(ModelValue value) : ValueContent{std::move(value)}, RawModelValue(content) {}
};

void walk(const od_model* model, const char* const* names, const std::vector<ModelValue>& inputs,
          od_model_visitor* visitor, void* context) {
  struct Ended {};
  const auto show = [&](const Plan& plan, List<od_tensor*> handles, bool is_whole) {
    const od_model_stage stage{sizeof(od_model_stage), is_whole, plan.raw(), handles.data()};
    od_status* status = visitor(context, &stage);
    if (od_status_code(status) != OD_DECLINED) return check(status);
    od_status_free(status);
    throw Ended();
  };
  required(visitor, "visitor");
  try {
    required(model, "model")->run_values(array_of(names, inputs.size(), "names"), inputs, show);
  } catch (const Ended&) {
    return;
  }
}

}  // namespace

od_status* od_model_open(const char* path, const od_plan_options* options, od_model** model) {
  return catch_as_status(od_status_create, [&] {
    required(model, "model");
    *model = od_model::open({.path = required(path, "path")}, options_of(options));
  });
}

od_status* od_model_create(const od_model_source* source, const od_plan_options* options,
                           od_model** model) {
  return catch_as_status(od_status_create, [&] {
    required(model, "model");
    *model = od_model::open(source_of(source), options_of(options));
  });
}

od_status* od_model_select(od_model* model, const char* const* output_names, uint32_t output_count,
                           od_model** selection) {
  return catch_as_status(od_status_create, [&] {
    required(selection, "selection");
    *selection =
        required(model, "model")->select(array_of(output_names, output_count, "output_names"));
  });
}

void od_model_destroy(od_model* model) {
  if (model != nullptr) model->close();
}

const od_model_info* od_model_describe(const od_model* model) {
  return model != nullptr ? &model->info() : nullptr;
}

od_status* od_model_prepare(od_model* model, const char* const* names, od_tensor* const* inputs,
                            uint32_t input_count, od_plan** plan) {
  return catch_as_status(od_status_create, [&] {
    required(plan, "plan");
    const std::vector<Tensor> matched = inputs_of(model, names, inputs, input_count);
    const Plan prepared = model->prepare(matched);
    od_plan_retain(prepared.raw());
    *plan = prepared.raw();
  });
}

od_status* od_model_run(od_model* model, const char* const* names, od_tensor* const* inputs,
                        uint32_t input_count, od_tensor** outputs, uint32_t output_count) {
  return catch_as_status(od_status_create, [&] {
    const std::vector<Tensor> matched = inputs_of(model, names, inputs, input_count);
    model->run(matched, array_of(outputs, output_count, "outputs"));
  });
}

od_status* od_model_run_values(od_model* model, const char* const* names,
                               const od_model_value* const* inputs, uint32_t input_count,
                               const od_model_value** outputs, uint32_t output_count) {
  return catch_as_status(od_status_create, [&] {
    required(model, "model")->check_output_count(array_of(outputs, output_count, "outputs").size());
    std::vector<ModelValue> results =
        model->run_values(array_of(names, input_count, "names"), values_of(inputs, input_count));
    std::vector<std::unique_ptr<MadeValue>> made;
    made.reserve(results.size());
    for (ModelValue& result : results)
      made.push_back(std::make_unique<MadeValue>(std::move(result)));
    for (size_t i = 0; i < made.size(); ++i) outputs[i] = made[i].release();
  });
}

void od_model_value_destroy(const od_model_value* value) {
  delete static_cast<const MadeValue*>(value);
}

od_status* od_model_walk(od_model* model, const char* const* names, od_tensor* const* inputs,
                         uint32_t input_count, od_model_visitor* visitor, void* context) {
  return catch_as_status(od_status_create, [&] {
    std::vector<ModelValue> values;
    for (od_tensor* input : array_of(inputs, input_count, "inputs"))
      values.emplace_back(Tensor::share(input));
    walk(model, names, values, visitor, context);
  });
}

od_status* od_model_walk_values(od_model* model, const char* const* names,
                                const od_model_value* const* inputs, uint32_t input_count,
                                od_model_visitor* visitor, void* context) {
  return catch_as_status(od_status_create, [&] {
    walk(model, names, values_of(inputs, input_count), visitor, context);
  });
}

od_status* od_decoder_create(od_model* model, const od_decoder_options* options,
                             const char* const* names, od_tensor* const* inputs,
                             uint32_t input_count, od_decoder** decoder) {
  return catch_as_status(od_status_create, [&] {
    required(decoder, "decoder");
    if (!OD_HAS_FIELD(od_decoder_options, required(options, "options"), max_tokens))
      throw Error(OD_INVALID_ARGUMENT, "options: set struct_size to sizeof(od_decoder_options)");
    required(model, "model")->inputs().require_plain();
    model->outputs().require_plain();
    std::vector<Tensor> given = model->inputs().match_some(array_of(names, input_count, "names"),
                                                           array_of(inputs, input_count, "inputs"));
    *decoder = new od_decoder(model->share(), options->max_tokens, std::move(given));
  });
}

void od_decoder_destroy(od_decoder* decoder) { delete decoder; }

od_status* od_decoder_step(od_decoder* decoder, od_tensor* ids, od_tensor** logits) {
  return catch_as_status(od_status_create, [&] {
    required(logits, "logits");
    *logits = required(decoder, "decoder")->step(Tensor::share(required(ids, "ids"))).detach();
  });
}

od_status* od_decoder_rewind(od_decoder* decoder, int64_t length) {
  return catch_as_status(od_status_create, [&] { required(decoder, "decoder")->rewind(length); });
}

int64_t od_decoder_length(const od_decoder* decoder) {
  return decoder != nullptr ? decoder->length() : 0;
}

const char* od_onnx_supported_operator(uint32_t index, int64_t* since) {
  std::string_view type;
  for (const onnx::Translation* row : onnx::all_translations()) {
    if (!row->domain.empty()) break;
    if (std::exchange(type, row->type) == row->type || index-- != 0) continue;
    if (since != nullptr) *since = row->since;
    return row->type.data();  // Of a literal, so it ends with a zero.
  }
  return nullptr;
}

od_status* od_onnx_read_tensor(const char* path, od_device* device, od_tensor** tensor) {
  return catch_as_status(od_status_create, [&] {
    required(tensor, "tensor");
    *tensor = onnx::in_context(required(path, "path"), [&] {
      return onnx::read_tensor_file(onnx::path_from_utf8(path), Device(device)).detach();
    });
  });
}

od_status* od_onnx_read_narrow_type(const char* path, const char** narrow_type) {
  return catch_as_status(od_status_create, [&] {
    required(narrow_type, "narrow_type");
    *narrow_type = onnx::in_context(required(path, "path"), [&] {
      const onnx::MessageImage image{onnx::InputFile(onnx::path_from_utf8(path)),
                                     onnx::MessageType::tensor};
      return onnx::narrow_type_name(onnx::element_type_of({image.bytes()}));
    });
  });
}

od_status* od_onnx_read_value(const char* path, const od_model_port* port, od_device* device,
                              const od_model_value** value) {
  return catch_as_status(od_status_create, [&] {
    required(value, "value");
    if (!OD_HAS_FIELD(od_model_port, required(port, "port"), has_string_keys))
      throw Error(OD_INVALID_ARGUMENT, "port: pass one that od_model_describe has given");
    *value = new MadeValue(onnx::in_context(required(path, "path"), [&] {
      return onnx::read_value_file(onnx::path_from_utf8(path), *port, Device(device));
    }));
  });
}
