// cuDNN's backend interface: its functions, its handles and its descriptors.
#pragma once

#include <cudnn.h>

#include <map>
#include <memory>
#include <mutex>
#include <opdock/shape.hpp>
#include <vector>

#include "libraries/shared_library.hpp"
#include "runtime/launch.hpp"

namespace opdock::gpu {

class Dnn : public SharedLibrary {
 public:
  Dnn();

  void check(cudnnStatus_t status, const char* what) const;
  /// The calling thread's, for the current device. A handle has streams of its own, which a capture
  /// takes over, so threads cannot share one.
  cudnnHandle_t handle_for(const Device& device);
  /// Hold it while a handle is in use. Two threads must not use one handle at once, nor the plans
  /// of some engines, and cuDNN does not say whether a plan goes on using the handle that built it.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn(const Device& device);

  OPDOCK_IMPORT(version, cudnnGetVersion);
  OPDOCK_IMPORT(cuda_version, cudnnGetCudartVersion);
  OPDOCK_IMPORT(status_text, cudnnGetErrorString);
  OPDOCK_IMPORT(create, cudnnCreate);
  OPDOCK_IMPORT(set_stream, cudnnSetStream);
  OPDOCK_IMPORT(create_descriptor, cudnnBackendCreateDescriptor);
  OPDOCK_IMPORT(destroy_descriptor, cudnnBackendDestroyDescriptor);
  OPDOCK_IMPORT(set_attribute, cudnnBackendSetAttribute);
  OPDOCK_IMPORT(get_attribute, cudnnBackendGetAttribute);
  OPDOCK_IMPORT(finalize, cudnnBackendFinalize);
  OPDOCK_IMPORT(execute, cudnnBackendExecute);

 private:
  using Handles = std::multimap<const Device*, cudnnHandle_t>;

  std::mutex mutex_;
  /// Those of threads that have ended.
  Handles unused_;
  std::map<const Device*, std::mutex> turns_;
};

/// A reference to a descriptor, which keeps alive those that it was given.
class DnnDescriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit DnnDescriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t raw() const { return raw_.get(); }

  template <class T>
  DnnDescriptor& set(Name name, Type type, const T& value) {
    return set_array(name, type, 1, &value);
  }
  DnnDescriptor& set(Name name, Ints values) {
    return set_array(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
  }
  DnnDescriptor& set_parts(Name name, List<DnnDescriptor> parts);
  DnnDescriptor& set_array(Name name, Type type, int64_t count, const void* values);
  DnnDescriptor& finalize();

  template <class T>
  std::vector<T> get(Name name, Type type, size_t most) const {
    std::vector<T> values(most);
    values.resize(get_array(name, type, most, values.data()));
    return values;
  }
  std::vector<DnnDescriptor> get_parts(Name name, cudnnBackendDescriptorType_t type,
                                       size_t most) const;

 private:
  size_t get_array(Name name, Type type, size_t most, void* values) const;

  std::vector<DnnDescriptor> needs_;
  std::shared_ptr<void> raw_;
};

}  // namespace opdock::gpu
