#include <deque>
#include <exception>
#include <memory>
#include <mutex>

#include "mock.hpp"

namespace mock::deferred_streams {
namespace {

using opdock::sdk::guard;

struct Queue {
  std::deque<std::function<void()>> pending;
  size_t done = 0;
  std::exception_ptr fault;

  size_t end() const { return done + pending.size(); }
  void run_to(size_t position) {
    for (; done < position; ++done, pending.pop_front()) {
      try {
        pending.front()();
      } catch (...) {
        if (!fault) fault = std::current_exception();
      }
    }
  }
};

/// A stream, or as an event a position in one.
struct Mark {
  std::shared_ptr<Queue> queue;
  size_t position = 0;
};

std::mutex mutex;
std::vector<std::weak_ptr<Queue>> queues;

Mark& mark(void* handle) { return *static_cast<Mark*>(handle); }

void destroy(od_device_handle /*device*/, void* handle) {
  const std::lock_guard lock(mutex);
  delete &mark(handle);
}

const od_streams_extension streams{
    .struct_size = sizeof(od_streams_extension),
    .create_stream =
        [](od_device_handle, od_stream_handle* stream) {
          return guard([&] { *stream = open(nullptr); });
        },
    .destroy_stream = destroy,
    .synchronize = [](od_device_handle,
                      od_stream_handle stream) { return guard([&] { finish(stream); }); },
    .record_event =
        [](od_device_handle, od_stream_handle stream, od_event_handle* event) {
          const std::lock_guard lock(mutex);
          return guard([&] { *event = new Mark{mark(stream).queue, mark(stream).queue->end()}; });
        },
    .destroy_event = destroy,
    .query_event =
        [](od_device_handle, od_event_handle event, uint32_t* done) {
          const std::lock_guard lock(mutex);
          return guard([&] {
            *done = static_cast<uint32_t>(mark(event).queue->done >= mark(event).position);
          });
        },
    .wait_event =
        [](od_device_handle, od_stream_handle stream, od_event_handle event) {
          return guard([&] {
            enqueue(stream, [awaited = mark(event)] { awaited.queue->run_to(awaited.position); });
          });
        },
};

}  // namespace

const od_streams_extension* extension() { return &streams; }

void enqueue(od_stream_handle stream, std::function<void()> work) {
  if (stream == nullptr) return work();
  const std::lock_guard lock(mutex);
  mark(stream).queue->pending.push_back(std::move(work));
}

void finish(od_stream_handle stream) {
  if (stream == nullptr) return;
  const std::lock_guard lock(mutex);
  Queue& queue = *mark(stream).queue;
  queue.run_to(queue.end());
  if (queue.fault) std::rethrow_exception(std::exchange(queue.fault, nullptr));
}

std::deque<std::function<void()>> take_pending(od_stream_handle stream) {
  const std::lock_guard lock(mutex);
  return std::exchange(mark(stream).queue->pending, {});
}

od_stream_handle open(od_stream_handle stream) {
  const std::lock_guard lock(mutex);
  if (stream != nullptr) return new Mark{mark(stream).queue};
  std::erase_if(queues, [](const auto& known) { return known.expired(); });
  const auto queue = std::make_shared<Queue>();
  queues.push_back(queue);
  return new Mark{queue};
}

void run_all() {
  const std::lock_guard lock(mutex);
  for (const std::weak_ptr<Queue>& known : queues) {
    if (const std::shared_ptr<Queue> queue = known.lock()) queue->run_to(queue->end());
  }
}

}  // namespace mock::deferred_streams
