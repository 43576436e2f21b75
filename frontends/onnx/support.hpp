// Decides at load whether a model can be translated.
#pragma once

#include <vector>

#include "dataflow.hpp"
#include "operators/table.hpp"

namespace opdock::onnx {

/// The translation of each step. Throws one error that names everything that has none.
std::vector<const Translation*> choose_translations(const std::vector<Step>& steps, int64_t opset);

}  // namespace opdock::onnx
