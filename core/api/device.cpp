// c/device.h: plugins, devices and streams, and the streams of c/interop.h.
#include <opdock/c/device.h>
#include <opdock/c/interop.h>

#include "base/limits.hpp"
#include "base/words.hpp"
#include "eager/eager.hpp"
#include "plugins/catalog.hpp"
#include "plugins/choice.hpp"
#include "system/pages.hpp"
#include "system/unicode.hpp"

using namespace opdock::core;

struct od_stream {
  Device& device;
  StreamRef stream;
};

struct od_event {
  const Device& device;
  /// Null where a device has no streams.
  std::unique_ptr<Event> event;
};

od_status* od_plugin_add_folder(const char* folder) {
  return guard([&] { Catalog::instance().add_folder(from_utf8(&required(folder, "the folder"))); });
}

od_status* od_plugin_add_file(const char* path, const od_plugin_file** file) {
  return guard([&] {
    const od_plugin_file*& result = required(file, "the result");
    result = &Catalog::instance().add_file(from_utf8(&required(path, "the path"))).file();
  });
}

od_status* od_plugin_list(const od_plugin_file** files, uint32_t capacity, uint32_t* count) {
  return guard([&] {
    std::vector<const od_plugin_file*> found;
    for (const Plugin* plugin : Catalog::instance().find_all()) found.push_back(&plugin->file());
    hand_over_list(found, files, capacity, count);
  });
}

od_status* od_plugin_load(const char* name, const od_plugin_report** report) {
  return guard([&] {
    required(report, "the report") =
        &Catalog::instance().load(plain_name(&required(name, "the name"))).report();
  });
}

od_status* od_plugin_load_all() {
  return guard([] { Catalog::instance().load_all(); });
}

od_status* od_device_open(const char* choice, od_device** device) {
  return guard(
      [&] { required(device, "the device") = &choose_device(choice != nullptr ? choice : ""); });
}

od_status* od_device_members(od_device* device, od_device** members, uint32_t capacity,
                             uint32_t* count) {
  return guard(
      [&] { hand_over_list(choice_or_default(device).members, members, capacity, count); });
}

od_status* od_device_set_option(od_device* device, const char* name, const char* value) {
  return guard([&] {
    const std::string option = &required(name, "the option's name");
    const std::vector<Device*>& all = choice_or_default(device).members;
    std::vector<Device*> members = all;
    std::erase_if(members, [&](const Device* member) { return !member->has_option(option); });
    // The first then says what is wrong.
    if (members.empty()) members.push_back(all[0]);
    for (Device* member : members) member->set_option(option, &required(value, "the value"));
  });
}

od_status* od_device_host(od_device* device, od_device** host) {
  return guard([&] {
    std::vector<Device*> hosts = device != nullptr ? device->members : std::vector<Device*>();
    std::erase_if(hosts, [](const Device* member) { return !member->is_host(); });
    if (hosts.empty()) hosts = host_devices();
    if (hosts.empty())
      fail(OD_NOT_FOUND,
           "no device works in host memory; install the cpu or the reference backend");
    required(host, "the host") = hosts[0];
  });
}

const char* od_device_name(const od_device* device) {
  return device != nullptr ? device->full_name.c_str() : "";
}

const od_device_info* od_device_describe(const od_device* device) {
  return device != nullptr ? &device_if_given(device)->info() : nullptr;
}

od_status* od_device_synchronize(od_device* device) {
  return guard([&] {
    for (Device* member : choice_or_default(device).members) member->synchronize();
  });
}

od_status* od_device_release_cache(od_device* device) {
  return guard([&] {
    for (Device* member : choice_or_default(device).members) {
      // A signal handler of Python may close a model, while one of these programs is running.
      if (!is_in_interrupt_check()) forget_calls(*member);
      member->dropped_tensors().release_all();
      member->allocator().release_cache();
    }
    trim_heap();
  });
}

od_status* od_device_memory_usage(const od_device* device, od_memory_usage* usage) {
  return guard([&] {
    const Device& owner = *required(device, "the device").members[0];
    read_sized(usage, OD_SIZE_THROUGH(od_memory_usage, allocations), "od_memory_usage");
    if (OD_HAS_FIELD(od_memory_usage, usage, free_bytes))
      usage->free_bytes = owner.free_bytes().value_or(OD_UNKNOWN_BYTES);
    usage->reserved_bytes = owner.allocator().reserved_bytes();
    usage->allocations = owner.allocator().allocations();
  });
}

od_status* od_stream_create(od_device* device, od_stream** stream) {
  return guard([&] {
    od_stream*& result = required(stream, "the stream");
    Device& owner = device_or_default(device);
    result = new od_stream{owner, owner.create_stream()};
  });
}

od_status* od_stream_from_native(od_device* device, od_native_stream native, od_stream** stream) {
  return guard([&] {
    od_stream*& result = required(stream, "the stream");
    Device& owner = device_or_default(device);
    if (!owner.has_streams() || !owner.has_interop()) {
      fail(OD_UNSUPPORTED,
           "{}: it cannot use another library's stream; that takes the streams and interop "
           "extensions",
           owner.name());
    }
    if (native == OD_NO_NATIVE_STREAM) refuse("-1 is no stream; 0 is the driver's default one");
    result = new od_stream{owner, owner.create_stream(native)};
  });
}

od_status* od_stream_to_native(od_stream* stream, od_native_stream* native) {
  return guard([&] {
    const Device& owner = required(stream, "the stream").device;
    required(native, "the result") =
        stream->stream && owner.has_interop()
            ? owner.interop().export_stream(owner.info().handle, stream->stream->handle())
            : OD_NO_NATIVE_STREAM;
  });
}

void od_stream_destroy(od_stream* stream) { delete stream; }

od_status* od_stream_set_current(od_device* device, od_stream* stream) {
  return guard([&] {
    Device& owner = device_or_default(device);
    if (stream != nullptr && &stream->device != &owner) {
      refuse("the stream is one of {}, not of {}", stream->device.name(), owner.name());
    }
    owner.set_current_stream(stream != nullptr ? stream->stream : nullptr);
  });
}

od_status* od_stream_get_current(od_device* device, od_stream** stream) {
  return guard([&] {
    od_stream*& result = required(stream, "the stream");
    Device& owner = device_or_default(device);
    result = new od_stream{owner, owner.current_stream()};
  });
}

od_status* od_stream_synchronize(od_stream* stream) {
  return guard([&] {
    if (required(stream, "the stream").stream) stream->stream->synchronize();
  });
}

od_status* od_stream_record(od_stream* stream, od_event** event) {
  return guard([&] {
    od_event*& result = required(event, "the event");
    const od_stream& source = required(stream, "the stream");
    result = new od_event{source.device,
                          source.stream ? std::make_unique<Event>(*source.stream) : nullptr};
  });
}

od_status* od_stream_wait(od_stream* stream, const od_event* event) {
  return guard([&] {
    if (&required(stream, "the stream").device != &required(event, "the event").device) {
      refuse("a stream of {} cannot wait for an event of {}; synchronize that stream instead",
             stream->device.name(), event->device.name());
    }
    if (event->event) event->event->hold_back(*stream->stream);
  });
}

od_status* od_event_query(const od_event* event, uint32_t* done) {
  return guard([&] {
    required(done, "done") =
        static_cast<uint32_t>(!required(event, "the event").event || event->event->is_done());
  });
}

void od_event_destroy(od_event* event) { delete event; }
