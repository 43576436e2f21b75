// The functions of onnx.h.
#include <opdock/onnx.h>

#include "decoding/decoder.hpp"
#include "error_context.hpp"
#include "reading/element_type.hpp"

using namespace opdock;

namespace {

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(OD_INVALID_ARGUMENT, std::string(name) + " must not be NULL");
  return pointer;
}

template <class T>
std::span<T> array_of(T* elements, uint32_t count, const char* name) {
  return {count == 0 ? elements : required(elements, name), count};
}

PlanOptions options_of(const od_plan_options* given) {
  if (given == nullptr) return {};
  if (!OD_HAS_FIELD(od_plan_options, given, device)) {
    throw Error(OD_INVALID_ARGUMENT, "options: set struct_size to sizeof(od_plan_options)");
  }
  if ((given->flags & ~uint32_t{OD_PLAN_NO_REWRITES | OD_PLAN_FIXED_CONSTANTS}) != 0) {
    throw Error(OD_INVALID_ARGUMENT,
                "options: pass OD_PLAN_ constants as flags, or upgrade opdock");
  }
  return {Device(given->device), given->threads, static_cast<Fallback>(given->fallback),
          (given->flags & OD_PLAN_NO_REWRITES) == 0};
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

od_status* od_model_walk(od_model* model, const char* const* names, od_tensor* const* inputs,
                         uint32_t input_count, od_model_visitor* visitor, void* context) {
  struct Ended {};
  const auto show = [&](const Plan& plan, List<od_tensor*> handles, bool is_whole) {
    const od_model_stage stage{sizeof(od_model_stage), is_whole, plan.raw(), handles.data()};
    od_status* status = visitor(context, &stage);
    if (od_status_code(status) != OD_DECLINED) return check(status);
    od_status_free(status);
    throw Ended();
  };
  return catch_as_status(od_status_create, [&] {
    required(visitor, "visitor");
    const std::vector<Tensor> matched = inputs_of(model, names, inputs, input_count);
    std::vector<od_tensor*> outputs(model->info().output_count);
    try {
      model->run(matched, outputs, show);
    } catch (const Ended&) {
      return;
    }
    for (od_tensor* output : outputs) od_tensor_release(output);
  });
}

od_status* od_decoder_create(od_model* model, int64_t max_tokens, const char* const* names,
                             od_tensor* const* inputs, uint32_t input_count, od_decoder** decoder) {
  return catch_as_status(od_status_create, [&] {
    required(decoder, "decoder");
    std::vector<Tensor> given = required(model, "model")
                                    ->inputs()
                                    .match_some(array_of(names, input_count, "names"),
                                                array_of(inputs, input_count, "inputs"));
    *decoder = new od_decoder(model->share(), max_tokens, std::move(given));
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
      const std::filesystem::path file = onnx::path_from_utf8(path);
      onnx::MessageImage image{onnx::InputFile(file), onnx::MessageType::tensor};
      onnx::TensorLoader loader(onnx::ExternalData(file, {}), image, Device(device).host());
      const Tensor loaded = loader.load_plain({image.bytes()});
      loader.check_unchanged();
      return loaded.to(Device(device)).detach();
    });
  });
}

od_status* od_onnx_read_code_type(const char* path, const char** code_type) {
  return catch_as_status(od_status_create, [&] {
    required(code_type, "code_type");
    *code_type = onnx::in_context(required(path, "path"), [&] {
      const onnx::MessageImage image{onnx::InputFile(onnx::path_from_utf8(path)),
                                     onnx::MessageType::tensor};
      return onnx::code_type_of(onnx::element_type_of({image.bytes()}));
    });
  });
}
