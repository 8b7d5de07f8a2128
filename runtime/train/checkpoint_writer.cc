#include "runtime/train/checkpoint_writer.h"

#include "runtime/base/status.h"

namespace temper {

absl::Status CheckpointWriter::Write(int64_t number, const std::filesystem::path& path,
                                     const Checkpoint& checkpoint) {
  const MonitorLock lock(*monitor_);
  if (written_[path] > number) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(WriteCheckpoint(*files_, path, checkpoint));
  written_[path] = number;
  return absl::OkStatus();
}

}  // namespace temper
