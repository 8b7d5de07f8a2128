// Takes a QueueScenarioStep. It works out each batch without the runtime's Batcher.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "repro/run/scenarios/scenario.h"
#include "repro/run/steps/scenarios.h"
#include "runtime/base/mix.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// The shuffle that stored checkpoints rely on, which may therefore never change. It is a Feistel
// network of eight rounds, applied until the result is a row, and so a permutation.
int64_t ShuffledRow(uint64_t seed, int64_t epoch, int64_t index, int64_t examples) {
  int64_t side = 2;
  while (side * side <= examples) side *= 2;
  for (;;) {
    int64_t left = index / side, right = index % side;
    for (int round = 0; round < 8; ++round) {
      left ^= static_cast<int64_t>(Mix(Mix(seed, epoch) + round, right) % side);
      std::swap(left, right);
    }
    index = left * side + right;
    if (index < examples) return index;
  }
}

class QueueScenario : Scenario {
 public:
  QueueScenario(const StepContext& context, const QueueScenarioStep& step)
      : Scenario(context),
        step_(step),
        options_{{step.batch, step.epochs, step.shuffle, static_cast<uint64_t>(step.seed),
                  step.whole_batches},
                 static_cast<int>(step.workers),
                 static_cast<int>(step.capacity)} {}

  HandleOr Run() {
    using Self = QueueScenario;
    constexpr std::array kTake = {&Self::PullOne, &Self::PullEpoch, &Self::Reset,     &Self::Reopen,
                                  &Self::Race,    &Self::Close,     &Self::BadOptions};
    static_assert(kTake.size() == QueueScenarioStep::kActions.size());
    if (step_.whole_batches && step_.batch > step_.examples)
      return Invalid("with whole_batches, a batch may not exceed the examples");
    DrawColumns();
    Open();
    HandleOr result = Play(step_.actions, QueueScenarioStep::kActions,
                           [&](size_t action) { (this->*kTake[action])(); });
    queue_ = nullptr;
    for (const Batch& batch : pulled_) CheckTensors(batch);
    return result;
  }

 private:
  void DrawColumns() {
    data_["row"].rows =
        MakeFilled(SmallType(DType::kInt32, {step_.examples}), {FillRule::kIota}).value();
    for (int64_t number = random_.Between(1, 2); number > 0; --number) {
      Dims dims = random_.OneOf<Dims>({{}, {1}, {3}, {2, 3}});
      dims.insert(dims.begin(), step_.examples);
      Column& column = data_[absl::StrCat("x", number)];
      const DType dtype = random_.Pick(kAllDTypes);
      const FillRule rule = random_.OneOf({FillRule::kUniform, FillRule::kWide});
      column.rows = MakeFilled(SmallType(dtype, dims), {rule, number}).value();
      if (random_.OneIn(2)) column.as = random_.OneIn(4) ? dtype : random_.Pick(kAllDTypes);
      if (random_.OneIn(2)) column.scale = random_.OneOf({1.0 / 255, 0.5, -3.0, 0.0});
    }
  }

  void Open() {
    queue_ = nullptr;
    options_.position = position_;
    closed_ = absl::OkStatus();
    auto queue = DataQueue::Create(*runtime_, data_, options_);
    Succeeded(queue.status(), "queue") ? void(queue_ = *std::move(queue)) : Stop();
  }

  // Returns the span that must come next, or nothing at the end of the data.
  std::optional<BatchSpan> NextSpan() const {
    const BatchOptions& batches = options_.batches;
    int64_t epoch = position_ / step_.examples, index = position_ % step_.examples;
    if (batches.whole_batches && index + batches.batch_size > step_.examples) {
      ++epoch;
      index = 0;
    }
    if (batches.epochs > 0 && epoch >= batches.epochs) return std::nullopt;
    const int64_t start = epoch * step_.examples;
    return BatchSpan{start + index, start + std::min(index + batches.batch_size, step_.examples)};
  }

  void CheckTensors(const Batch& batch) {
    const auto [begin, end] = *batch.span();
    Expect(batch.tensors().size() == data_.size(), "queue: wrong batch", "it has other columns");
    for (const auto& [name, column] : data_) {
      const size_t row_bytes = column.rows.bytes().size() / step_.examples;
      std::vector<std::byte> bytes;
      for (int64_t position = begin; position < end; ++position) {
        int64_t row = position % step_.examples;
        if (step_.shuffle)
          row = ShuffledRow(step_.seed, position / step_.examples, row, step_.examples);
        const auto first = column.rows.bytes().begin() + row * row_bytes;
        bytes.insert(bytes.end(), first, first + row_bytes);
      }
      Dims dims = column.rows.dims();
      dims[0] = end - begin;
      Tensor expected = Tensor::FromBytes(SmallType(column.rows.dtype(), dims), bytes).value();
      if (const DType as = column.as.value_or(expected.dtype());
          as != expected.dtype() || column.scale != 1) {
        std::vector<double> values = ToDoubles(expected);
        for (double& value : values) value *= column.scale;
        expected = FromDoubles(expected.type().With(as), values).value();
      }
      if (!stopped())
        Report(CheckSameBits("queue: wrong batch", name, expected, batch.tensors().at(name)));
    }
  }

  // Judges the result of the next pull, and returns whether it was a batch.
  bool Judge(const absl::StatusOr<Batch>& batch) {
    const std::optional<BatchSpan> span = NextSpan();
    if (!closed_.ok()) {
      ExpectClosed(batch.status());
    } else if (!span) {
      ExpectRefusal(batch.status(), "a pull after the last epoch", absl::StatusCode::kOutOfRange);
    } else if (has_failed_ && batch.ok()) {
      Report(Finding{"error-lost", "a queue went on after a reader's error, without a reset"});
    } else if (!Succeeded(batch.status(), "pull")) {
      has_failed_ = true;
    } else if (Expect(
                   batch->span() && batch->span()->begin == span->begin &&
                       batch->span()->end == span->end,
                   "queue: wrong batch",
                   absl::StrCat("expected the examples from ", span->begin, " to ", span->end))) {
      position_ = span->end;
      CheckTensors(*batch);
      if (pulled_.size() < 4) pulled_.push_back(*batch);
      return !stopped();
    }
    return false;
  }

  void ExpectClosed(const absl::Status& status) {
    ExpectRefusal(status, "a call on a closed queue", closed_.code(),
                  absl::IsFailedPrecondition(closed_) ? reasons::kClosed : "");
  }

  void PullOne() { Judge(queue_->Pull()); }

  // Pulls up to the first batch of the next epoch.
  void PullEpoch() {
    const int64_t epoch = position_ / step_.examples;
    for (int pulls = 0; pulls < 12 && position_ <= (epoch + 1) * step_.examples; ++pulls) {
      if (!Judge(queue_->Pull())) return;
    }
  }

  // Positions near the ends of epochs are the likeliest to go wrong.
  int64_t DrawPosition() {
    if (random_.OneIn(6)) return position_;
    int64_t epoch = random_.Between(0, std::max<int64_t>(step_.epochs, 2));
    if (step_.epochs == 0 && random_.OneIn(3))
      epoch += int64_t{1} << random_.OneOf({8, 31, 32, 44});
    const int64_t back = random_.Between(0, random_.OneIn(2) ? step_.batch + 1 : step_.examples);
    return std::max<int64_t>(epoch * step_.examples - back, 0);
  }

  void Reset() {
    const int64_t position = DrawPosition();
    if (!closed_.ok()) return ExpectClosed(queue_->Reset(position));
    if (random_.OneIn(8))
      return ExpectRefusal(queue_->Reset(random_.OneOf<int64_t>({-1, kMaxTrainingCount + 1})),
                           "a position out of range");
    if (!Succeeded(queue_->Reset(position), "reset")) return;
    position_ = position;
    has_failed_ = false;
    PullOne();
  }

  // A resumed run may have another batch size, and other readers.
  void Reopen() {
    if (random_.OneIn(2)) position_ = DrawPosition();
    if (random_.OneIn(2)) options_.batches.batch_size = random_.Between(1, step_.batch);
    options_.readers = static_cast<int>(random_.Between(1, 3));
    has_failed_ = false;
    Open();
    if (!stopped()) PullOne();
  }

  // Together, the threads must get each of the next batches once.
  void Race() {
    std::vector<absl::StatusOr<Batch>> batches(2 * random_.Between(2, 3));
    std::vector<std::unique_ptr<Thread>> threads;
    for (size_t first = 0; first < batches.size(); first += 2) {
      threads.push_back(Spawn([&, first] {
        for (const size_t index : {first, first + 1}) batches[index] = queue_->Pull();
      }));
    }
    threads.clear();
    std::ranges::stable_sort(batches, {}, [](const absl::StatusOr<Batch>& batch) {
      return batch.ok() && batch->span() ? batch->span()->begin : INT64_MAX;
    });
    for (const absl::StatusOr<Batch>& batch : batches) Judge(batch);
  }

  // Another thread's pull comes before the close or after it, and must not wait forever.
  void Close() {
    const absl::Status cause = random_.OneIn(2) ? absl::OkStatus() : absl::DataLossError("a cause");
    absl::StatusOr<Batch> batch;
    std::unique_ptr<Thread> thread = Spawn([&] { batch = queue_->Pull(); });
    queue_->Close(cause);
    thread = nullptr;
    const absl::Status closed = cause.ok() ? absl::FailedPreconditionError("closed") : cause;
    if (batch.status().code() != closed.code()) Judge(batch);
    closed_.Update(closed);
    PullOne();
  }

  void BadOptions() {
    Dataset data = data_;
    QueueOptions options = options_;
    switch (random_.Index(8)) {
      case 0:
        options.readers = random_.OneOf({0, kMaxThreads + 1});
        break;
      case 1:
        options.capacity = random_.OneOf({0, kMaxPrefetchedBatches + 1});
        break;
      case 2:
        options.position = random_.OneOf<int64_t>({-1, kMaxTrainingCount + 1});
        break;
      case 3:
        (random_.OneIn(2) ? options.batches.epochs : options.batches.batch_size) = -1;
        break;
      case 4:
        options.batches = {.batch_size = step_.examples + 1, .whole_batches = true};
        break;
      case 5:
        data.clear();
        break;
      default:
        const Dims dims =
            random_.OneOf<Dims>({{}, {0}, {step_.examples - 1}, {step_.examples + 1}});
        data[random_.OneOf({"a", "s", "z"})].rows = DrawTensor(DType::kFloat32, dims);
    }
    ExpectRefusal(DataQueue::Create(*runtime_, data, options).status(), "a bad queue");
  }

  const QueueScenarioStep& step_;
  Dataset data_;
  QueueOptions options_;
  std::shared_ptr<DataQueue> queue_;
  int64_t position_ = 0;
  bool has_failed_ = false;    // A reader's error has come, and no reset since.
  absl::Status closed_;        // Has the code that calls must give, once the queue is closed.
  std::vector<Batch> pulled_;  // The first few, which must outlast the queue.
};

}  // namespace

HandleOr Take(const StepContext& context, const QueueScenarioStep& step) {
  return QueueScenario(context, step).Run();
}

}  // namespace temper
