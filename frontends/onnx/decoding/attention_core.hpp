// Finds the attention that reads a KV cache, in a model that appends to its past.
#pragma once

#include <optional>

#include "decoding/procedure_editor.hpp"

namespace opdock::onnx {

/// All steps from the new keys and values to the result of attention. It is only a guess from the
/// types of the nodes, until a probe has confirmed it. See Note [Decoding in place].
struct AttentionCore {
  struct Cache {
    ValueId past;
    ValueId fresh;
    ValueId present;
  };
  /// Of the scores.
  struct Factor {
    ValueId value;
    bool divides;
  };
  /// A float is added to the scores. A bool hides keys where it is `hiding`.
  struct Mask {
    ValueId value;
    bool hiding = false;
  };

  Cache keys{};
  Cache values{};
  ValueId query = no_value;
  ValueId result = no_value;
  std::vector<Factor> factors{};
  std::vector<Mask> masks{};
  /// ONNX's number for the type that the values are cast to, which the result then has too.
  std::optional<int64_t> result_type{};
  /// For decoding_steps::attend_to_cache.
  AttributeMap attributes{};

  /// Adds the steps that compute the result from these caches, of which `length` are in use.
  ValueId attend(ProcedureEditor& editor, ValueId key_cache, ValueId value_cache,
                 ValueId length) const;
};

/// Empty unless `past` is the input that holds the earlier keys of such a core.
std::optional<AttentionCore> find_attention_core(const ProcedureEditor& editor, ValueId past);

}  // namespace opdock::onnx
