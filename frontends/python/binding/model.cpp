// ONNX models, as _model.py needs them.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <opdock/onnx.hpp>
#include <optional>

#include "model_values.hpp"
#include "objects.hpp"

namespace opdock::python {
namespace {

nb::list describe_ports(std::span<const od_model_port* const> ports) {
  nb::list list;
  for (const od_model_port* port : ports) {
    nb::object dtype = nb::none();
    nb::object shape = nb::none();
    if (port->dtype != 0) dtype = nb::cast(static_cast<DType>(port->dtype));
    if (port->rank >= 0) shape = to_python(Ints(port->shape, static_cast<size_t>(port->rank)));
    nb::list names;
    for (int32_t axis = 0; axis < port->rank; ++axis) names.append(port->dimension_names[axis]);
    list.append(nb::make_tuple(port->name, dtype, shape, port->has_default != 0, port->text, names,
                               port->narrow_type, port->kind, port->is_optional != 0,
                               port->has_strings != 0, port->has_string_keys != 0));
  }
  return list;
}

/// The fields of Metadata in _model.py.
nb::dict describe_metadata(const Model& model) {
  const od_model_metadata& metadata = model.metadata();
  nb::dict custom;
  for (uint32_t i = 0; i < metadata.custom_count; ++i)
    custom[metadata.custom_keys[i]] = metadata.custom_values[i];
  nb::dict fields;
  fields["producer_name"] = metadata.producer_name;
  fields["producer_version"] = metadata.producer_version;
  fields["domain"] = metadata.domain;
  fields["description"] = metadata.description;
  fields["graph_name"] = metadata.graph_name;
  fields["graph_description"] = metadata.graph_description;
  fields["version"] = nb::none();
  if (metadata.has_version != 0) fields["version"] = metadata.version;
  fields["ir_version"] = metadata.ir_version;
  fields["custom"] = custom;
  fields["has_external_data"] = metadata.has_external_data != 0;
  return fields;
}

NamedTensors named_tensors(const nb::dict& inputs) {
  NamedTensors named;
  for (const auto [name, tensor] : inputs)
    named.emplace(nb::cast<std::string>(name), Tensor::share(tensor_in(tensor)));
  return named;
}

/// Opens `content`, a buffer, if `path` is None.
void open_model(Model* self, nb::handle path, nb::handle content, const nb::bytes& data_folder,
                const nb::dict& weights, nb::handle device, uint32_t threads, od_fallback fallback,
                bool rewrites) {
  const bool is_file = !path.is_none();
  const std::filesystem::path file = is_file ? path_in(nb::cast<nb::bytes>(path)) : "";
  const std::filesystem::path folder = path_in(data_folder);
  const NamedTensors named = named_tensors(weights);
  const PlanOptions options{device_in(device), threads, static_cast<Fallback>(fallback), rewrites};
  // While the buffer is held, no other thread can resize or free it.
  Py_buffer buffer{};
  if (PyObject_GetBuffer(content.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const detail::Owned<Py_buffer, PyBuffer_Release> held(&buffer);
  const std::span bytes(static_cast<const std::byte*>(buffer.buf), static_cast<size_t>(buffer.len));
  std::optional<Model> opened;
  without_gil([&] {
    opened = is_file ? Model(file, options, named, folder)
                     : Model::from_bytes(bytes, options, named, folder);
  });
  if (opened) new (self) Model(std::move(*opened));
}

/// `targets` has None for each output that is to be made.
nb::list run_model(const Model& model, const nb::dict& inputs, const nb::list& targets) {
  const NamedTensors named = named_tensors(inputs);
  std::vector<Tensor> outputs;
  outputs.reserve(targets.size());
  for (const nb::handle target : targets) outputs.push_back(Tensor::share(tensor_in(target)));
  without_gil([&] { outputs = model.run(named, std::move(outputs)); });
  nb::list results;
  for (Tensor& output : outputs) results.append(to_python(std::move(output)));
  issue_warnings();
  return results;
}

/// See model_values.hpp for `convert` and `to_array`.
nb::list run_values(const Model& model, const nb::dict& inputs, nb::handle convert,
                    nb::handle to_array) {
  const Device host = model.device().host();
  const NamedValues named = values_in(inputs, convert, host);
  std::vector<ModelValue> outputs;
  without_gil([&] {
    outputs = model.run_values(named);
    // Here, since that may wait for the device.
    for (ModelValue& output : outputs) {
      if (output.kind == OD_MODEL_VALUE_MAP_ROWS) output.tensors[0] = output.tensor().to(host);
    }
  });
  nb::list results;
  for (const ModelValue& output : outputs) results.append(to_python(output, to_array));
  issue_warnings();
  return results;
}

nb::list explain_model(const Model& model, const nb::dict& inputs, nb::handle convert) {
  const NamedValues named = values_in(inputs, convert, model.device().host());
  nb::list texts;
  for (const Model::Stage& stage : without_gil([&] { return model.stages_of_values(named); }))
    texts.append(stage.plan.explain().text());
  return texts;
}

Decoder make_decoder(const Model& model, int64_t max_tokens, const nb::dict& inputs) {
  const NamedTensors named = named_tensors(inputs);
  Decoder made(nullptr);
  without_gil([&] { made = model.decoder(max_tokens, named); });
  return made;
}

/// A signal's handler may raise after the step has ended. Its tokens then do not count either.
nb::object step_decoder(Decoder& decoder, nb::handle ids) {
  const Tensor tokens = Tensor::share(tensor_in(ids));
  Tensor logits;
  try {
    without_gil([&] { logits = decoder.step(tokens); });
    issue_warnings();
  } catch (...) {
    if (logits) decoder.rewind(decoder.length() - tokens.shape()[1]);
    throw;
  }
  return to_python(std::move(logits));
}

}  // namespace

void bind_model(nb::module_& module) {
  find_numpy();
  nb::class_<Model>(module, "Model")
      .def("__init__", open_model, nb::arg("path").none(), nb::arg("content"),
           nb::arg("data_folder"), nb::arg("weights"), nb::arg("device").none(), nb::arg("threads"),
           nb::arg("fallback"), nb::arg("rewrites"))
      .def("select", &Model::select)
      .def("metadata", describe_metadata)
      .def("device", &Model::device)
      .def("inputs", [](const Model& self) { return describe_ports(self.inputs()); })
      .def("outputs", [](const Model& self) { return describe_ports(self.outputs()); })
      .def("run", run_model)
      .def("run_values", run_values, nb::arg(), nb::arg(), nb::arg().none())
      .def("explain", explain_model)
      .def("decoder", make_decoder);
  nb::class_<Decoder>(module, "Decoder")
      .def("length", &Decoder::length)
      .def("step", step_decoder)
      .def("rewind",
           [](Decoder& self, int64_t length) { without_gil([&] { self.rewind(length); }); });
}

}  // namespace opdock::python
