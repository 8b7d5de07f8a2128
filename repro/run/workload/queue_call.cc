#include "repro/run/workload/queue_call.h"

namespace temper {

QueueCall::QueueCall(const QueueHandle& queue, Journal& journal)
    : model_(*queue.model), journal_(journal), was_closed_(queue.history->closed) {
  journal_.UnderLock([&] {
    ++model_.calls_begun;
    if (model_.calls_in_progress++ == 0) ticket_ = model_.calls_begun;
  });
}

QueueCall::~QueueCall() {
  journal_.UnderLock([&] {
    --model_.calls_in_progress;
    if (ticket_ != model_.calls_begun) model_.position.reset();
  });
}

std::optional<int64_t> QueueCall::Advance(std::optional<int64_t> position) {
  std::optional<int64_t> before;
  journal_.UnderLock([&] {
    if (ticket_ != model_.calls_begun) return;
    before = model_.position;
    if (position) model_.position = position;
  });
  return before;
}

std::optional<Finding> QueueCall::CheckBatch(const Batch& batch) {
  if (was_closed_) return Finding{"use-after-close", "a closed queue gave a batch"};
  const auto [begin, end] = batch.span().value();
  const int64_t position = Advance(end).value_or(begin);
  const std::optional<BatchSpan> expected = model_.batcher.From(position);
  if (!expected || expected->begin != begin || expected->end != end)
    return Finding{"queue: wrong batch", absl::StrCat("it gave the examples from ", begin, " to ",
                                                      end, " when it stood at ", position)};
  const TensorMap examples = model_.batcher.Gather(*expected).value();
  for (const auto& [name, tensor] : examples) {
    if (auto finding = CheckSameBits("queue: wrong batch", name, tensor, batch.tensors().at(name)))
      return finding;
  }
  return std::nullopt;
}

std::optional<Finding> QueueCall::CheckEnd() {
  const std::optional<int64_t> position = Advance(std::nullopt);
  if (!position || !model_.batcher.From(*position)) return std::nullopt;
  return Finding{"queue: early end", absl::StrCat("it ended when it stood at ", *position)};
}

}  // namespace temper
