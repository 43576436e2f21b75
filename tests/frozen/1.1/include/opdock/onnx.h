/* The ONNX frontend (libopdock-onnx): a model file becomes a plan for each set of input shapes. */
#ifndef OPDOCK_ONNX_H
#define OPDOCK_ONNX_H

#include <opdock/c/plan.h>

#ifdef OD_BUILDING_ONNX
#define OD_ONNX_API OD_EXPORT
#else
#define OD_ONNX_API OD_IMPORT
#endif

/* Any number of threads may prepare and run one model at once. */
typedef struct od_model od_model;

/* Since ABI 1.1. What an input or an output is. */
typedef uint32_t od_model_value_kind;
enum {
  OD_MODEL_VALUE_TENSOR = 0,
  OD_MODEL_VALUE_SEQUENCE = 1, /* Of tensors. */
  OD_MODEL_VALUE_MAP = 2,
  OD_MODEL_VALUE_MAP_ROWS = 3, /* A sequence of maps with the same keys, as ZipMap gives. */
  OD_MODEL_VALUE_NONE = 4      /* An empty optional. No port has this kind. */
};

/* An input or output, as the file declares it. Valid while its model is. */
typedef struct od_model_port {
  uint32_t struct_size;
  od_dtype dtype;       /* 0 if the file does not say. */
  int32_t rank;         /* -1 if the file does not say. */
  uint32_t has_default; /* 1 for an input that may be left out. */
  const char* name;
  const int64_t* shape; /* OD_DYNAMIC for a free extent. */
  const char* text;     /* "input_ids: i64[batch, length]" */
  /* Since ABI 1.1. For each axis, the name of a free extent, such as "batch"; else "". */
  const char* const* dimension_names;
  /* Since ABI 1.1. If its bytes are the codes of a narrow float, that type's name, such as
   * "float8e5m2"; else "". */
  const char* narrow_type;
  /* Since ABI 1.1. Unless all four are 0, the port needs od_model_run_values. `dtype` and `shape`
   * are then those of the tensors or values within, and `dtype` is 0 for strings. */
  od_model_value_kind kind;
  uint32_t is_optional; /* 1 if it may be empty, as such an input is when it is left out. */
  uint32_t has_strings;
  uint32_t has_string_keys;
} od_model_port;

/* Since ABI 1.1. Any bytes, as a rule UTF-8. In an output a zero follows them. It has no
 * struct_size, and never grows. */
typedef struct od_model_string {
  const char* bytes;
  uint64_t byte_count;
} od_model_string;

/* Since ABI 1.1. An input or an output of any kind. For an input, all that it points to stays the
 * caller's, and is needed only during the call. An output owns what it points to, and does not need
 * its model; retain a tensor to keep it longer. */
typedef struct od_model_value {
  uint32_t struct_size;
  od_model_value_kind kind;
  /* 1 if the elements of `tensors` are i64 positions in `strings`; and the same for `keys`. */
  uint32_t has_strings;
  uint32_t has_string_keys;
  /* A sequence has any number, and an empty optional none. Any other kind has one: for a map a
   * list with the value of each key, and for OD_MODEL_VALUE_MAP_ROWS a matrix of [maps, keys]. */
  uint64_t tensor_count;
  od_tensor* const* tensors;
  uint64_t key_count;
  const int64_t* keys;
  /* An input may repeat a string. An output has each once. */
  uint64_t string_count;
  const od_model_string* strings;
} od_model_value;

/* Since ABI 1.1. What the file says about itself. Valid while its model is. A text that is absent
 * is "". All are UTF-8: a zero, or a byte that is not, is spelled as \xNN. */
typedef struct od_model_metadata {
  uint32_t struct_size;
  uint32_t has_version; /* 1 if the file gives `version`, which is otherwise 0. */
  int64_t version;      /* The author's own number for the model. */
  int64_t ir_version;   /* Of the file format. */
  const char* producer_name;
  const char* producer_version;
  const char* domain;
  const char* description;
  const char* graph_name;
  const char* graph_description;
  uint32_t has_external_data; /* 1 if a tensor was read from another file. */
  /* The file's metadata_props, sorted by key. A key that it repeats has its last value. */
  uint32_t custom_count;
  const char* const* custom_keys;
  const char* const* custom_values;
} od_model_metadata;

/* Valid while its model is. */
typedef struct od_model_info {
  uint32_t struct_size;
  uint32_t input_count;
  uint32_t output_count;
  const od_model_port* const* inputs;
  const od_model_port* const* outputs;
  od_device* device;
  const od_model_metadata* metadata; /* Since ABI 1.1. */
} od_model_info;

/* Since ABI 1.1. Where a model and its weights come from. All that it points to stays the caller's,
 * and is needed only during od_model_create: the model retains the weights that it shares. */
typedef struct od_model_source {
  uint32_t struct_size;
  uint32_t weight_count;
  /* A file; or, if that is NULL, a serialized ModelProto. */
  const char* path;
  const void* bytes;
  uint64_t byte_count;
  /* Where external data is looked for. NULL means beside `path`, and for `bytes` nowhere. */
  const char* data_folder;
  /* Each weight names an initializer or an input of the main graph, and has its dtype and shape.
   * What the initializer stores is not read, so it may be empty, or external and absent. One of a
   * type that has no dtype, such as int4, takes the bytes of its raw_data, as a list of u8. An
   * input that has no default becomes a constant, and is no longer among the model's inputs.
   *
   * A tensor from od_tensor_create_weight, made on od_device_host's device for the model's, is
   * shared and so held once, by any number of models. Any other tensor is copied. */
  const char* const* weight_names;
  od_tensor* const* weights;
} od_model_source;

/* Reads the file and its external data, and needs neither afterwards. Fails with every unsupported
 * operator named. `options` may be NULL; it holds for all of its plans. */
OD_ONNX_API od_status* od_model_open(const char* path, const od_plan_options* options,
                                     od_model** model);
/* Since ABI 1.1. The same for any source. */
OD_ONNX_API od_status* od_model_create(const od_model_source* source,
                                       const od_plan_options* options, od_model** model);
/* Since ABI 1.1. A model that has only the named outputs, in that order, and runs only the nodes
 * that they need. An input that they do not need may be left out. It shares the weights of `model`,
 * keeps it alive, and has plans and an od_model_info of its own. The caller destroys it. */
OD_ONNX_API od_status* od_model_select(od_model* model, const char* const* output_names,
                                       uint32_t output_count, od_model** selection);
/* Once its last decoder and selection have gone too, frees it and calls od_device_release_cache for
 * its device and the host. */
OD_ONNX_API void od_model_destroy(od_model* model);
OD_ONNX_API const od_model_info* od_model_describe(const od_model* model);

/* Since ABI 1.1. Opening a model checks its operators and attributes. This also tries each node
 * that reads only inputs and constants on their declared dtypes and shapes, and fails as a run
 * would. It prepares no plan. A free extent, and a value that a plan builds in, are guessed, so
 * other inputs may still be refused. A bridge asks about a node of its own with a model of that
 * node. */
OD_ONNX_API od_status* od_model_check(const od_model* model);

/* The plan for these inputs, given by name in any order and on any device. It is made on first use
 * and then cached; all plans share the weights. The caller releases it. The plan names the inputs
 * that it takes: one whose values decide a shape is built in instead. A model whose course or sizes
 * depend on its data is several plans, and gives OD_UNSUPPORTED here. */
OD_ONNX_API od_status* od_model_prepare(od_model* model, const char* const* names,
                                        od_tensor* const* inputs, uint32_t input_count,
                                        od_plan** plan);
/* Prepares and runs. `outputs` are in the model's order, and are treated as by od_plan_run. */
OD_ONNX_API od_status* od_model_run(od_model* model, const char* const* names,
                                    od_tensor* const* inputs, uint32_t input_count,
                                    od_tensor** outputs, uint32_t output_count);
/* Since ABI 1.1. The same for inputs and outputs of any kind. Each of `outputs` gets a new value,
 * which the caller destroys. Its tensors are on the model's device, or on that device's host if
 * they hold positions of strings or the values of one map. */
OD_ONNX_API od_status* od_model_run_values(od_model* model, const char* const* names,
                                           const od_model_value* const* inputs,
                                           uint32_t input_count, const od_model_value** outputs,
                                           uint32_t output_count);
/* Since ABI 1.1. Only for a value that this library has made, or NULL. */
OD_ONNX_API void od_model_value_destroy(const od_model_value* value);

/* One plan of a run. It and all that it points to are valid until the visitor returns. */
typedef struct od_model_stage {
  uint32_t struct_size;
  uint32_t is_whole; /* 1 if the model is this one plan. */
  od_plan* plan;
  od_tensor* const* inputs; /* As the plan takes them. */
} od_model_stage;

/* OD_DECLINED ends the walk, which then succeeds. Any other status is passed on. */
typedef od_status* od_model_visitor(void* context, const od_model_stage* stage);
/* Runs the model, shows each plan just before it runs, and drops the outputs. A loop shows the
 * plans of its body in each round. */
OD_ONNX_API od_status* od_model_walk(od_model* model, const char* const* names,
                                     od_tensor* const* inputs, uint32_t input_count,
                                     od_model_visitor* visitor, void* context);
/* Since ABI 1.1. The same for inputs of any kind. */
OD_ONNX_API od_status* od_model_walk_values(od_model* model, const char* const* names,
                                            const od_model_value* const* inputs,
                                            uint32_t input_count, od_model_visitor* visitor,
                                            void* context);

/* Since ABI 1.1. One text, or a batch of texts of one length, that a generative model continues. It
 * holds the KV cache, on the model's device. Any number of decoders may share a model and run at
 * once, and they keep it alive. A lock makes the steps and rewinds of one decoder take turns. */
typedef struct od_decoder od_decoder;

/* Since ABI 1.1. */
typedef struct od_decoder_options {
  uint32_t struct_size;
  int64_t max_tokens; /* The longest text. The first step reserves the KV cache for it. */
} od_decoder_options;

/* Since ABI 1.1. The decoder finds the token ids, the attention mask, the positions, the KV cache
 * and the logits by their usual names, and fails with what it misses. `inputs` are any others that
 * the model takes, such as an encoder's output. They are copied. `options` is required. */
OD_ONNX_API od_status* od_decoder_create(od_model* model, const od_decoder_options* options,
                                         const char* const* names, od_tensor* const* inputs,
                                         uint32_t input_count, od_decoder** decoder);
/* Since ABI 1.1. */
OD_ONNX_API void od_decoder_destroy(od_decoder* decoder);
/* Since ABI 1.1. Appends `ids`, integers of [batch, tokens] on any device. `logits` gets a new
 * tensor on the model's device, f32 [batch, vocabulary], for the token after the last. A step that
 * fails leaves the decoder as it was. One that would pass `max_tokens` gives OD_OUT_OF_RANGE. */
OD_ONNX_API od_status* od_decoder_step(od_decoder* decoder, od_tensor* ids, od_tensor** logits);
/* Since ABI 1.1. Keeps the first `length` tokens. At 0, the next step may have another batch. */
OD_ONNX_API od_status* od_decoder_rewind(od_decoder* decoder, int64_t length);
/* Since ABI 1.1. The number of tokens so far. */
OD_ONNX_API int64_t od_decoder_length(const od_decoder* decoder);

/* The standard's operators that are supported, sorted by type. Gives the one at `index`, and the
 * first opset from which it is; NULL past the end. The name is never freed. */
OD_ONNX_API const char* od_onnx_supported_operator(uint32_t index, int64_t* since);

/* Copies a file that holds one TensorProto, as ONNX's test data does, into a new tensor. */
OD_ONNX_API od_status* od_onnx_read_tensor(const char* path, od_device* device, od_tensor** tensor);
/* Since ABI 1.1. What od_model_port.narrow_type says, for such a file. The text is static. */
OD_ONNX_API od_status* od_onnx_read_narrow_type(const char* path, const char** narrow_type);
/* Since ABI 1.1. Reads a file that holds the TensorProto, SequenceProto or OptionalProto that
 * `port` calls for. The caller destroys the value. */
OD_ONNX_API od_status* od_onnx_read_value(const char* path, const od_model_port* port,
                                          od_device* device, const od_model_value** value);

#endif
