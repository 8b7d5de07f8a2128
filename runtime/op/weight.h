#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "absl/functional/function_ref.h"

#include "runtime/base/threading.h"
#include "runtime/op/kernel.h"

// The sharing of packed and uploaded weights within one session. Everything here is thread-safe.
namespace temper {

// The copies of one constant in other formats. A copy lives only as long as something uses it.
class WeightCopies {
 public:
  WeightCopies(const Tensor& source, Threading& threading);

  // Returns the copy called `name`. If there is none, one caller runs `make` while others wait.
  absl::StatusOr<Buffer> FindOrMake(const std::string& name,
                                    absl::FunctionRef<absl::StatusOr<Buffer>()> make);

 private:
  friend class Weight;
  friend class WeightStore;

  struct Copy {
    std::weak_ptr<std::byte> data;
    size_t size = 0;
    GpuBlock* gpu_block = nullptr;
  };

  // The result has no data if there is no such copy.
  Buffer Find(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const TensorType type_;
  const std::weak_ptr<std::byte> source_;
  const std::unique_ptr<Monitor> monitor_;
  std::map<std::string, Copy> copies_ ABSL_GUARDED_BY(*monitor_);
};

// A constant that later plans may need in any format. It keeps the elements once: as they were
// loaded, or else in the latest format that they can be unpacked from. So the loaded copy is freed
// when a kernel packs it, and comes back only if something then needs it.
class Weight {
 public:
  Weight(const Tensor& elements, std::shared_ptr<WeightCopies> copies);

  WeightCopies& copies() const { return *copies_; }
  // Returns the elements in row-major order. It may have to unpack them.
  absl::StatusOr<Tensor> Elements(Allocator& allocator, ThreadPool& pool);
  // Returns the copy in `format`. It may have to pack it.
  absl::StatusOr<Buffer> Packed(const WeightFormat& format, Allocator& allocator, ThreadPool& pool);

 private:
  // The one copy that the weight itself keeps alive.
  struct Kept {
    Buffer bytes;
    decltype(WeightFormat::unpack) unpack;  // Null for row-major elements.
    // Elements that had to be unpacked stay, or else every new shape might unpack them again.
    bool was_unpacked = false;
  };

  absl::StatusOr<Tensor> ElementsLocked(Allocator& allocator, ThreadPool& pool)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*copies_->monitor_);

  const std::shared_ptr<WeightCopies> copies_;
  Kept kept_ ABSL_GUARDED_BY(*copies_->monitor_);
};

// Finds the copies of a constant by the memory that it lies in. `threading` must outlive the store
// and all that it returns.
class WeightStore {
 public:
  explicit WeightStore(Threading& threading);

  std::shared_ptr<WeightCopies> CopiesOf(const Tensor& constant);
  // For a constant that a pass has computed, and may compute again for other shapes. Returns the
  // live weight that this has returned for the same elements, or else a new one.
  std::shared_ptr<Weight> WeightLike(const Tensor& constant);

 private:
  Threading& threading_;
  const std::unique_ptr<Monitor> monitor_;
  std::map<const std::byte*, std::shared_ptr<WeightCopies>> by_address_ ABSL_GUARDED_BY(*monitor_);
  // A weight may be kept only packed, so its type and two unrelated hashes stand for its elements.
  std::map<std::tuple<std::string, size_t, size_t>, std::weak_ptr<Weight>> by_elements_
      ABSL_GUARDED_BY(*monitor_);
  size_t next_sweep_ ABSL_GUARDED_BY(*monitor_) = 0;  // The size at which freed constants go.
};

// Makes `value.constant` present if the value is a weight.
absl::Status RestoreElements(Value& value, Allocator& allocator, ThreadPool& pool);

}  // namespace temper
