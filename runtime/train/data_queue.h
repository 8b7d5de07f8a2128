#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/session/session.h"
#include "runtime/tensor/tensor.h"

// Data sets, and a queue that cuts one into batches on threads of its own.
//
//   ABSL_ASSIGN_OR_RETURN(Tensor images, ReadDataFile("train-images-idx3-ubyte.gz"));
//   ABSL_ASSIGN_OR_RETURN(Tensor labels, ReadDataFile("train-labels-idx1-ubyte.gz"));
//   Dataset data = {{"image", {.rows = images, .as = DType::kFloat32, .scale = 1.0 / 255}},
//                   {"labels", {.rows = labels, .as = DType::kInt64}}};
//   QueueOptions options = {.batches = {.batch_size = 64, .epochs = 3}};
//   ABSL_ASSIGN_OR_RETURN(auto queue, DataQueue::Create(*runtime, data, options));
//
// Give the queue to Trainer::Train, or call Pull until it fails with OutOfRange.
//
// A "position" counts the examples that come before a point in the data, over all epochs. With
// 1,000 examples, position 2,500 is the middle of the third epoch. The options and the position
// alone decide which examples come next, in every release, so that a run can resume from its
// checkpoint.
namespace temper {

class Gpu;

// Returns the tensor in a .npy or .pb file. A file with any other name is read as IDX, the format
// of MNIST, and may be gzipped. The tensor lies on the heap. Any thread may call this function.
//
// Errors name the file, and are those of ReadTensorFile. An IDX file that holds more than 4 GiB
// once it is unzipped is refused with InvalidArgument.
absl::StatusOr<Tensor> ReadDataFile(const std::filesystem::path& path);

// The examples for one input of a model.
struct Column {
  // The first axis counts the examples. A queue shares the elements, which must not change.
  Tensor rows;
  // The element type of the batches. By default it is that of `rows`.
  std::optional<DType> as;
  // A factor for every element. An element that is scaled or converted passes through double.
  double scale = 1;
};

// The columns by the names of the inputs that they feed. All have the same number of examples.
using Dataset = std::map<std::string, Column, std::less<>>;

// Examples that need not be in memory, such as those of a database. An implementation must be
// thread-safe, and must give the same example for a row every time.
class ExampleSource {
 public:
  virtual ~ExampleSource() = default;
  // The number of examples.
  virtual int64_t size() const = 0;
  // Returns a tensor for each input of the model, with the examples `rows` along its first axis.
  // `rows` is not empty, and each is from 0 to size() - 1. `allocator` may be null, for the heap.
  virtual absl::StatusOr<TensorMap> Gather(std::span<const int64_t> rows,
                                           Allocator* allocator) const = 0;
};

struct BatchOptions {
  // The examples in a batch, at least 1. No batch spans two epochs, so an epoch's last may be
  // shorter.
  int64_t batch_size = 1;
  // How often to go through the data. 0 means without end.
  int64_t epochs = 0;
  // Whether each epoch has a random order of its own, which `seed` decides.
  bool shuffle = false;
  uint64_t seed = 0;
  // Whether to leave out an epoch's last batch if it is shorter than the others.
  bool whole_batches = false;
};

// The positions of a batch's first example, and of the example after its last.
struct BatchSpan {
  int64_t begin;
  int64_t end;
};

// The inputs of one training step. Copies share the tensors. A batch may outlive its queue.
class Batch {
 public:
  Batch() = default;
  // `tensors` has a tensor for each input of the model, by name. If `span` is given, a trainer
  // records its end as the position from which to resume.
  explicit Batch(TensorMap tensors, std::optional<BatchSpan> span = std::nullopt)
      : tensors_(std::move(tensors)), span_(span) {}

  // The tensors lie on the host. Their elements must not change.
  const TensorMap& tensors() const { return tensors_; }
  // Where the batch lies in the data. Every batch from a queue has a span.
  const std::optional<BatchSpan>& span() const { return span_; }

 private:
  friend class DataQueue;
  friend class Trainer;

  TensorMap tensors_;
  std::optional<BatchSpan> span_;
  const Gpu* gpu_ = nullptr;  // The device that holds `gpu_copies_`, which keep it alive.
  TensorMap gpu_copies_;
};

struct QueueOptions {
  BatchOptions batches;
  // The threads that prepare batches, 1 to 1,024. The order of the batches does not depend on it.
  int readers = 1;
  // How many batches may be ready or in preparation at once, 1 to 1,024.
  int capacity = 2;
  // Where to begin, 0 to 2^62. To resume, give TrainingProgress::data_position.
  int64_t position = 0;
};

// Prepares batches ahead of their use, on reader threads of its own. If the runtime has a GPU, the
// readers also upload the floating-point tensors.
//
// All methods are thread-safe, and may be called inside an engine's task. The batches count in the
// runtime's memory budget, but the queue goes on working after that runtime is closed or destroyed.
// In the child of a fork, calls fail with FailedPrecondition and reasons::kForked.
class DataQueue {
 public:
  // Starts the readers.
  //
  // Fails with InvalidArgument if an option is out of range, if the data set has no column, if a
  // column is absent, a scalar or empty, if the columns differ in their numbers of examples, or if
  // `whole_batches` would leave no batch. It also fails if a thread cannot be started.
  static absl::StatusOr<std::shared_ptr<DataQueue>> Create(const Runtime& runtime, Dataset dataset,
                                                           QueueOptions options);
  // Does the same for examples that the readers take from `source`. It fails too if that is null or
  // empty.
  static absl::StatusOr<std::shared_ptr<DataQueue>> FromSource(
      const Runtime& runtime, std::shared_ptr<const ExampleSource> source, QueueOptions options);
  // Closes the queue.
  ~DataQueue();

  // Waits for the next batch, and returns it. Each batch goes to exactly one caller.
  //
  //   OutOfRange          The last epoch has ended.
  //   FailedPrecondition  With reasons::kClosed: the queue was closed, and no cause was given.
  // A reader's error, such as ResourceExhausted, comes in the place of its batch, and comes again
  // from every Pull until a Reset.
  absl::StatusOr<Batch> Pull();

  // Drops the batches that are prepared, and goes on from `position`. Fails with InvalidArgument if
  // that is not within 0 to 2^62, and on a closed queue as Pull does.
  absl::Status Reset(int64_t position = 0);

  // Stops the readers, and waits for them. From then on every Pull, also one that is waiting, fails
  // with `cause` if that is an error. Of several calls, the first decides.
  void Close(const absl::Status& cause = absl::OkStatus());

 private:
  class Core;

  explicit DataQueue(std::shared_ptr<Core> core) : core_(std::move(core)) {}

  const std::shared_ptr<Core> core_;
};

}  // namespace temper
