#include "repro/run/cluster/serial_training.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "repro/run/case_data.h"
#include "runtime/graph/builder.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/dataset_examples.h"
#include "runtime/train/gradient_mean.h"

namespace temper {
namespace {

constexpr int64_t kSerialWidth = 3;
constexpr int64_t kSerialTokens = 5;

std::vector<double> DenseElements(const Gradient& gradient, const Tensor& weight) {
  std::vector<double> values = ToDoubles(gradient.values);
  if (!gradient.rows.present()) return values;
  std::vector<double> dense(weight.elements());
  const std::vector<int64_t> rows = ToInt64s(gradient.rows);
  for (size_t i = 0; i < values.size(); ++i)
    dense[rows[i / kSerialWidth] * kSerialWidth + i % kSerialWidth] += values[i];
  return dense;
}

// Returns the loss, and the elements of all gradients and assignments, in one list.
std::vector<double> AllElements(const Update& update, const TensorMap& weights) {
  std::vector<double> all = {update.loss};
  const auto add = [&](const std::vector<double>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  for (const auto& [name, gradient] : update.gradients)
    add(DenseElements(gradient, weights.at(name)));
  for (const auto& [name, value] : update.assigned) add(ToDoubles(value));
  return all;
}

// Elements that are not finite on the expected side count as equal.
double LargestGap(std::span<const double> expected, std::span<const double> actual) {
  double gap = expected.size() == actual.size() ? 0 : INFINITY;
  for (size_t i = 0; i < expected.size() && std::isfinite(gap); ++i) {
    if (!std::isfinite(expected[i])) continue;
    const double own = std::abs(expected[i] - actual[i]) / std::max(1.0, std::abs(expected[i]));
    gap = std::isnan(own) ? INFINITY : std::max(gap, own);
  }
  return gap;
}

}  // namespace

SerialTraining::SerialTraining(std::shared_ptr<Runtime> runtime, const ClusterScenarioStep& step,
                               Precision precision, Random& random)
    : runtime_(std::move(runtime)),
      workers_(step.workers),
      options_{.optimizer = step.optimizer,
               .seed = static_cast<uint64_t>(step.seed),
               .kernels = KernelTier::kReference,
               .precision = precision,
               .initial_loss_scale = random.OneOf({1.0, 1024.0, 0x1p18, 0x1p20}),
               .loss_scale_interval = random.Between(1, 3)},
      batch_options_{step.batch, step.epochs, /*shuffle=*/true, options_.seed} {
  const auto draw = [&](Dims dims, FillRule rule = FillRule::kUniform) {
    return MakeFilled(SmallType(DType::kFloat32, std::move(dims)), {rule, random.Between(0, 999)})
        .value();
  };
  const auto indices = [&](int64_t below) {
    Dims values(step.examples);
    for (int64_t& value : values) value = random.Index(below);
    return IndexTensor(values);
  };
  Dataset data = {{"x", {draw({step.examples, kSerialWidth})}},
                  {"labels", {indices(kSerialWidth)}}};
  GraphBuilder builder(random.OneOf({11, 18}));
  builder.AddInput("x", {DType::kFloat32, {{{.symbol = "N"}, {.size = kSerialWidth}}}});
  std::string last = "x";
  if (random.OneIn(2)) {
    data["tokens"] = {indices(kSerialTokens)};
    builder.AddInput("tokens", {DType::kInt64, {{{.symbol = "N"}}}})
        .AddConstant("table", draw({kSerialTokens, kSerialWidth}))
        .AddNode("Gather", {"table", "tokens"}, {"embedded"})
        .AddNode("Add", {"embedded", std::exchange(last, "sum")}, {"sum"});
  }
  if (random.OneIn(4)) {
    rows_are_independent_ = false;
    for (const char* const name : {"scale", "shift", "mean", "variance"})
      builder.AddConstant(name, draw({kSerialWidth}, FillRule::kPositive));
    builder.AddNode("BatchNormalization",
                    {std::exchange(last, "normal"), "scale", "shift", "mean", "variance"},
                    {"normal"});
  }
  if (random.OneIn(4)) {
    rows_are_independent_ = false;
    builder.AddNode("Dropout", {std::exchange(last, "kept")}, {"kept"});
  }
  builder.AddConstant("w", draw({kSerialWidth, kSerialWidth}))
      .AddConstant("b", draw({kSerialWidth}));
  if (random.OneIn(2)) {
    builder.AddNode("Gemm", {last, "w", "b"}, {"y"});
  } else {
    builder.AddNode("MatMul", {last, "w"}, {"product"}).AddNode("Add", {"product", "b"}, {"y"});
  }
  model_ = WithCrossEntropy(builder.AddOutput("y").Build(), "labels").value();
  examples_ = ExamplesOf(std::move(data)).value();
}

absl::StatusOr<std::shared_ptr<Trainer>> SerialTraining::NewTrainer(const std::string& data) const {
  TrainerOptions options = options_;
  options.origin["data"] = data;
  return Trainer::Create(runtime_, model_, options);
}

void SerialTraining::Expect(bool holds, const char* signature, const std::string& details) {
  if (!holds && !finding_)
    finding_ = {signature, absl::StrCat("step ", states_.size(), ": ", details)};
}

// The batch is divided as evenly as possible, among as many workers as can have two examples each.
absl::StatusOr<Update> SerialTraining::ComputeInShares(Trainer& worker, const Checkpoint& weights,
                                                       const BatchSpan& span) {
  ABSL_RETURN_IF_ERROR(worker.Adopt(weights));
  const std::vector<int64_t> rows = batches().RowsOf(span);
  const size_t busy = std::max<size_t>(1, std::min(workers_, rows.size() / 2));
  std::vector<Update> parts;
  std::vector<double> shares, expected;
  for (size_t rank = 0, begin = 0; rank < busy; ++rank) {
    const size_t end = (rank + 1) * rows.size() / busy;
    ABSL_ASSIGN_OR_RETURN(TensorMap batch,
                          examples_->Gather(std::span(rows).subspan(begin, end - begin), nullptr));
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(),
                          worker.Compute(Batch(std::move(batch)), static_cast<int>(rank)));
    shares.push_back(static_cast<double>(end - std::exchange(begin, end)) /
                     static_cast<double>(rows.size()));
    const std::vector<double> elements = AllElements(parts.back(), weights.tensors);
    expected.resize(elements.size());
    for (size_t i = 0; i < elements.size(); ++i) expected[i] += shares.back() * elements[i];
  }
  ABSL_ASSIGN_OR_RETURN(Update mean, MeanOfUpdates(weights.tensors, parts, shares));
  const double gap = LargestGap(expected, AllElements(mean, weights.tensors));
  Expect(gap < 1e-4, "cluster: wrong mean", absl::StrCat("an element is off by ", gap));
  return mean;
}

absl::Status SerialTraining::CheckAgainstWholeBatch(const Update& mean, const Batch& batch) {
  if (!rows_are_independent_ || mean.overflowed) return absl::OkStatus();
  TrainerOptions options = options_;
  options.precision = Precision::kFp32;
  ABSL_ASSIGN_OR_RETURN(const auto plain, Trainer::Create(runtime_, model_, options));
  ABSL_ASSIGN_OR_RETURN(const Update whole, plain->Compute(batch));
  const TensorMap& weights = states_[0].tensors;
  const double gap = LargestGap(AllElements(whole, weights), AllElements(mean, weights));
  // The scores are below 8, so their error is a few times 8 roundings.
  const double epsilon = FormatOf(options_.precision == Precision::kBf16   ? DType::kBFloat16
                                  : options_.precision == Precision::kFp16 ? DType::kFloat16
                                                                           : DType::kFloat32)
                             .epsilon;
  Expect(gap < 32 * epsilon, "cluster: wrong gradient",
         absl::StrCat("it differs from the whole batch's in fp32 by ", gap));
  return absl::OkStatus();
}

void SerialTraining::CheckLossScaling(const Update& mean, const Checkpoint& before,
                                      const Checkpoint& after) {
  const bool is_finite = std::ranges::all_of(mean.gradients, [](const auto& entry) {
    return std::ranges::all_of(ToDoubles(entry.second.values),
                               [](double x) { return std::abs(x) < 1e30; });
  });
  LossScaling expected = before.loss_scaling;
  if (after.precision != Precision::kFp32) {
    Expect(is_finite != mean.overflowed, "precision: wrong overflow",
           "the flag and the gradients disagree");
    const bool doubles =
        !mean.overflowed && expected.steps_at_scale + 1 == options_.loss_scale_interval;
    expected.scale = std::clamp(expected.scale * (mean.overflowed ? 0.5
                                                  : doubles       ? 2
                                                                  : 1),
                                0x1p-16, 0x1p32);
    expected.steps_at_scale = mean.overflowed || doubles ? 0 : expected.steps_at_scale + 1;
    expected.skipped_steps += mean.overflowed ? 1 : 0;
  }
  Expect(after.loss_scaling == expected && after.precision == options_.precision,
         "precision: wrong scale",
         absl::StrCat("the scale is ", after.loss_scaling.scale, "; expected ", expected.scale));
  Expect(!mean.overflowed || after.tensors == before.tensors, "precision: wrong overflow",
         "it has changed a weight");
  const absl::StatusOr<Checkpoint> read = ParseCheckpoint(SerializeCheckpoint(after).value());
  Expect(read.ok() && *read == after, "checkpoint: wrong state", "it reads back otherwise");
}

absl::StatusOr<std::optional<Finding>> SerialTraining::Train() {
  ABSL_ASSIGN_OR_RETURN(const auto server, NewTrainer());
  ABSL_ASSIGN_OR_RETURN(const auto worker, NewTrainer());
  const auto record = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(Checkpoint state, server->State());
    state.tensors = Snapshot(state.tensors);
    states_.push_back(std::move(state));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(record());
  ABSL_ASSIGN_OR_RETURN(const auto queue,
                        DataQueue::FromSource(*runtime_, examples_, {batch_options_}));
  while (!finding_) {
    const absl::StatusOr<Batch> batch = queue->Pull();
    if (absl::IsOutOfRange(batch.status())) break;
    ABSL_RETURN_IF_ERROR(batch.status());
    const BatchSpan span = batch->span().value();
    const Checkpoint before = states_.back();
    ABSL_ASSIGN_OR_RETURN(const Checkpoint weights, server->Weights());
    ABSL_ASSIGN_OR_RETURN(const Update mean, ComputeInShares(*worker, weights, span));
    if (states_.size() == 1) ABSL_RETURN_IF_ERROR(CheckAgainstWholeBatch(mean, *batch));
    ABSL_RETURN_IF_ERROR(server->Apply(mean, span).status());
    ABSL_RETURN_IF_ERROR(record());
    CheckLossScaling(mean, before, states_.back());
    if (workers_ > 1 && span.end - span.begin >= 4) continue;
    // With one share, the two halves must give what Step does.
    ABSL_RETURN_IF_ERROR(worker->Restore(before));
    ABSL_RETURN_IF_ERROR(worker->Step(*batch).status());
    ABSL_ASSIGN_OR_RETURN(const Checkpoint stepped, worker->State());
    const auto elements = [](const Checkpoint& state) {
      return AllElements({.assigned = state.tensors}, {});
    };
    Expect(stepped.progress == states_.back().progress &&
               stepped.loss_scaling == states_.back().loss_scaling &&
               LargestGap(elements(stepped), elements(states_.back())) == 0,
           "cluster: differs from a step", "Compute and Apply give another state than Step");
  }
  return finding_;
}

}  // namespace temper
