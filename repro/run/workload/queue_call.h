#pragma once

#include "repro/run/workload/handles.h"
#include "repro/run/workload/journal.h"

namespace temper {

// Stands around a call into a data queue. While no other overlaps it, it knows which batch is next.
class QueueCall {
 public:
  QueueCall(const QueueHandle& queue, Journal& journal);
  QueueCall(const QueueCall&) = delete;
  QueueCall& operator=(const QueueCall&) = delete;
  ~QueueCall();

  std::optional<Finding> CheckBatch(const Batch& batch);
  std::optional<Finding> CheckEnd();
  void NoteReset(int64_t position) { Advance(position); }

 private:
  // Returns where the queue stood, if that is known.
  std::optional<int64_t> Advance(std::optional<int64_t> position);

  QueueModel& model_;
  Journal& journal_;
  const bool was_closed_;
  int64_t ticket_ = -1;
};

}  // namespace temper
