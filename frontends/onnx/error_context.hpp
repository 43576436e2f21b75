// Lets an error say where it arose.
#pragma once

#include <opdock/error.hpp>
#include <string>

namespace opdock::onnx {

/// Runs `body`, and puts "context: " before the message of an Error that it throws.
template <class Body>
decltype(auto) in_context(const std::string& context, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), context + ": " + error.what());
  }
}

/// The same for the context "WHAT NAME", which is put together only for an error.
template <class Body>
decltype(auto) in_named(const char* what, const char* name, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), std::string(what) + " " + name + ": " + error.what());
  }
}

template <class Body>
decltype(auto) in_node(const char* label, Body&& body) {
  return in_named("node", label, body);
}

}  // namespace opdock::onnx
