#pragma once

#include <memory>
#include <string_view>

#include "absl/functional/any_invocable.h"

#include "runtime/base/status.h"
#include "runtime/device/raw_memory.h"

// The device seam.
namespace temper {

// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;
  // Blocks until the point is reached. Returns the stream's first error before it.
  virtual absl::Status Wait() = 0;
};

// Runs work in order, now or later. After an error it drops further work. One thread uses it at a
// time.
class Stream {
 public:
  virtual ~Stream() = default;
  // `work` must own the buffers that it touches.
  virtual void Enqueue(absl::AnyInvocable<absl::Status()> work) = 0;
  virtual std::unique_ptr<Event> Record() = 0;
};

// Thread-safe.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::string_view name() const = 0;
  virtual std::shared_ptr<RawMemory> memory() = 0;
  virtual std::unique_ptr<Stream> NewStream() = 0;
};

}  // namespace temper
