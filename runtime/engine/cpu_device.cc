#include "runtime/engine/cpu_device.h"

#include <utility>

namespace temper {
namespace {

class ReachedEvent final : public Event {
 public:
  explicit ReachedEvent(absl::Status status) : status_(std::move(status)) {}
  absl::Status Wait() override { return status_; }

 private:
  absl::Status status_;
};

class InlineStream final : public Stream {
 public:
  void Enqueue(absl::AnyInvocable<absl::Status()> work) override {
    if (status_.ok()) status_ = work();
  }
  std::unique_ptr<Event> Record() override { return std::make_unique<ReachedEvent>(status_); }

 private:
  absl::Status status_;
};

class Cpu final : public Device {
 public:
  explicit Cpu(std::shared_ptr<RawMemory> memory) : memory_(std::move(memory)) {}
  std::string_view name() const override { return "cpu"; }
  std::shared_ptr<RawMemory> memory() override { return memory_; }
  std::unique_ptr<Stream> NewStream() override { return std::make_unique<InlineStream>(); }

 private:
  std::shared_ptr<RawMemory> memory_;
};

}  // namespace

std::shared_ptr<Device> CpuDevice(std::shared_ptr<RawMemory> memory) {
  return std::make_shared<Cpu>(std::move(memory));
}

}  // namespace temper
