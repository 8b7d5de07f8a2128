#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/threading.h"
#include "runtime/session/session.h"

namespace temper {

// One loaded version of a model, which can run several requests as one batch. Thread-safe.
class ServedModel {
 public:
  // Hears why requests cannot share a run, once for each model.
  using OnUnbatched = std::function<void(std::string_view why)>;

  // Fails as Session::Compile does, and with Unimplemented if the protocol cannot carry an input or
  // an output.
  static absl::StatusOr<std::shared_ptr<const ServedModel>> Create(std::shared_ptr<Runtime> runtime,
                                                                   Graph graph,
                                                                   const SessionOptions& options,
                                                                   OnUnbatched on_unbatched);

  const Session& session() const { return *session_; }

  // Returns the size of the first axis that all `inputs` share, or 0 if they cannot join a batch.
  int64_t RowsOf(const TensorMap& inputs) const;
  // Returns a text that is equal for requests that differ only in their rows, of which they have
  // some.
  static std::string ShapeKey(const TensorMap& inputs);

  // Runs requests with equal keys as one, and returns the outputs of each. Fails with
  // FailedPrecondition, before it runs anything, unless each surely gets the result that it would
  // get alone.
  absl::StatusOr<std::vector<std::vector<Tensor>>> RunStacked(std::span<const TensorMap> requests,
                                                              absl::Duration timeout) const;

 private:
  ServedModel(std::shared_ptr<Runtime> runtime, std::shared_ptr<Session> session, Graph outline,
              OnUnbatched on_unbatched);

  bool MayStack(const TensorMap& request, int64_t stacked_rows) const;

  const std::shared_ptr<Runtime> runtime_;
  const std::shared_ptr<Session> session_;
  const Graph outline_;  // From WithoutLargeWeights.
  const OnUnbatched on_unbatched_;

  const std::unique_ptr<Monitor> monitor_;
  // What MayStack has found, by the request's types and the rows of the stack.
  mutable std::map<std::string, bool> verdicts_ ABSL_GUARDED_BY(*monitor_);
  mutable bool has_reported_ ABSL_GUARDED_BY(*monitor_) = false;
};

}  // namespace temper
