// How the things of a schema are spelled in C and C++.
#pragma once

#include <string>
#include <vector>

#include "schema/schema.hpp"

namespace opdock::codegen {

std::string pascal_case(std::string_view name);
std::string upper_case(std::string_view name);
std::string join(const std::vector<std::string>& parts);
/// Safe inside a comment of either style.
std::string comment(std::string_view text);
std::string string_literal(std::string_view text);

/// "opdock::DType::f32"
std::string dtype_literal(DType dtype);
/// "OD_F32"
std::string dtype_constant(DType dtype);

/// "od_gelu", or "acme_scale" for acme::scale.
std::string c_name(const schema::Operator& op);
/// "OD_GELU_APPROXIMATION_TANH"
std::string choice_constant(const schema::Operator& op, const schema::Argument& arg,
                            const std::string& choice);

/// Where an operator's typed calls and enums stand: `opdock`, or its domain.
std::string api_namespace(const schema::Operator& op);
/// Where its argument view stands: `opdock::sdk`, or its domain.
std::string sdk_namespace(const schema::Operator& op);
/// "opdock::sdk::ConvArgs"
std::string args_class(const schema::Operator& op);
/// "GeluApproximation"
std::string choice_enum(const schema::Operator& op, const schema::Argument& arg);

/// Of an argument that is no tensor.
std::string cpp_type(const schema::Operator& op, const schema::Argument& arg);
std::string cpp_default(const schema::Operator& op, const schema::Argument& arg);

/// "Input x, int64_t axis = -1", where `input` names the class that stands for a tensor.
std::string cpp_parameters(const schema::Operator& op, const std::string& input);
/// "{x.boxed(), opdock::box(axis)}"
std::string cpp_boxed(const schema::Operator& op);
/// `element` for one output; else an array of them.
std::string cpp_results(const schema::Operator& op, const std::string& element);

}  // namespace opdock::codegen
