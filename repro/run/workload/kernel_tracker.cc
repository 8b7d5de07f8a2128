#include "repro/run/workload/kernel_tracker.h"

#if __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#endif

#include <algorithm>
#include <map>
#include <utility>

#include "absl/functional/function_ref.h"

#include "repro/run/workload/thread_tracker.h"

namespace temper {
namespace {

// The deleter of a lent input. Through std::get_deleter, every view of the input finds its run.
struct LentInput {
  void operator()(std::byte* /*data*/) const {
    ExpectNoRuntimeLock(*watch, "the deleter of an input");
    std::vector<Tensor> inputs;  // Destroyed after the lock is released.
#if __has_feature(thread_sanitizer)
    __tsan_release(job);
#endif
    watch->Edit([&] {
      if (--job->lent_inputs == 0) inputs = std::exchange(job->inputs, {});
    });
#if __has_feature(thread_sanitizer)
    // As with any shared ownership, the thread that frees the inputs follows all that used them.
    if (!inputs.empty()) __tsan_acquire(job);
#endif
  }

  EngineWatch* watch;
  JobRecord* job;
};

// Returns `value` with each of its tensors in the buffer that `wrap` makes for that tensor.
Tensor Rewrapped(const Tensor& value, absl::FunctionRef<Buffer(const Tensor&)> wrap) {
  if (!value.present()) return value;
  if (value.kind() == ValueKind::kTensor) return {value.type(), wrap(value)};
  if (value.kind() != ValueKind::kSequence) return value;
  std::vector<Tensor> items = value.items();
  for (Tensor& item : items) item = Rewrapped(item, wrap);
  return Tensor::FromItems(value.dtype(), items).value();
}

class KernelTracker final : public KernelObserver {
 public:
  KernelTracker(std::shared_ptr<KernelObserver> inner, EngineWatch& watch, RuntimeRecord& runtime)
      : inner_(std::move(inner)), watch_(watch), runtime_(runtime) {}

  void BeforePlan(const Plan& plan) override { inner_->BeforePlan(plan); }
  absl::Status BeforeSubgraph(const Graph& graph, const Node& node, const OpDef& def) override {
    return inner_->BeforeSubgraph(graph, node, def);
  }
  void AfterSubgraph() override { inner_->AfterSubgraph(); }

  absl::Status BeforePrepare(const KernelCall& call) override {
    bool stalls = false;
    watch_.Edit([&] {
      computed_.erase(&call.graph);  // A new graph may have the address of an old one.
      stalls = runtime_.stalls_prepare && TakeStall();
    });
    watch_.Begin({Activity::Kind::kKernel, &runtime_});
    if (stalls) watch_.Stall();
    CallBack(/*at_prepare=*/true);
    absl::Status status = inner_->BeforePrepare(call);
    if (!status.ok()) watch_.End();
    return status;
  }
  void AfterPrepare(const KernelCall& call, const absl::Status& result) override {
    inner_->AfterPrepare(call, result);
    watch_.End();
  }

  absl::Status BeforeLaunch(const KernelCall& call) override {
    JobRecord* job = nullptr;
    bool stalls = false;
    watch_.Edit([&] {
      job = RunOf(call);
      NoteOutputs(call, job);
      stalls = !runtime_.stalls_prepare && TakeStall();
    });
    watch_.Begin({Activity::Kind::kKernel, &runtime_, job});
    stalls ? watch_.Stall() : watch_.Yield();
    CallBack(/*at_prepare=*/false);
    absl::Status status = inner_->BeforeLaunch(call);
    if (!status.ok()) EndLaunch(call, status);
    return status;
  }
  void AfterLaunch(const KernelCall& call, const absl::Status& result) override {
    inner_->AfterLaunch(call, result);
    EndLaunch(call, result);
  }

 private:
  // A value of a plan in one run. Two runs in flight have different addresses for it.
  using Place = std::pair<ValueId, const std::byte*>;
  struct Computed {
    JobRecord* job = nullptr;
    std::weak_ptr<std::byte> on_gpu;  // Empty on the host.
  };

  // Makes the oldest callback that is due. The others wait for a later kernel.
  void CallBack(bool at_prepare) {
    const KernelCallback* due = nullptr;
    watch_.Edit([&] {
      for (KernelCallback& callback : runtime_.callbacks) {
        if (callback.at_prepare == at_prepare && due == nullptr && callback.kernels_to_pass-- == 0)
          due = &callback;
      }
    });
    if (due != nullptr) due->call();
  }

  void EndLaunch(const KernelCall& call, const absl::Status& result) {
    if (!result.ok()) {
      watch_.Edit([&] {
        if (JobRecord* const job = RunOf(call)) job->failing = job->failed = true;
      });
    }
    watch_.End();
  }

  // The methods below need the watch's lock.

  bool TakeStall() {
    if (runtime_.kernels_to_stall == 0 || runtime_.kernels_to_pass-- > 0) return false;
    --runtime_.kernels_to_stall;
    return true;
  }

  JobRecord* RunOfInput(const KernelCall& call, size_t index) {
    const Buffer& buffer = call.inputs[index].buffer();
    if (const auto* const lent = std::get_deleter<LentInput>(buffer.data)) return lent->job;
    const ValueId id = call.node.inputs[index];
    const auto plan = computed_.find(&call.graph);
    if (plan == computed_.end() || buffer.bytes().empty()) return nullptr;
    const auto found = plan->second.find({id, buffer.data.get()});
    // No kernel has written a plan's input or constant, so an entry for one is from an older plan.
    if (found == plan->second.end() || call.graph.values[id].constant.present() ||
        std::ranges::count(call.graph.inputs, id, &Port::value) > 0)
      return nullptr;
    // Nor does one write an upload of what lies on the GPU already, perhaps in an older run's
    // block.
    if (call.inputs[index].on_gpu() && found->second.on_gpu.expired()) return nullptr;
    return found->second.job;
  }

  JobRecord* RunOf(const KernelCall& call) {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (JobRecord* const job = RunOfInput(call, i)) return job;
    }
    return nullptr;
  }

  void NoteOutputs(const KernelCall& call, JobRecord* job) {
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const std::byte* const data = call.outputs[i].buffer().data.get();
      JobRecord* owner = job;
      // A view belongs where its source does, which may be a weight that all runs share.
      for (size_t source = 0; source < call.inputs.size(); ++source) {
        if (call.inputs[source].buffer().data.get() == data) owner = RunOfInput(call, source);
      }
      computed_[&call.graph][{call.node.outputs[i], data}] = {
          owner, call.outputs[i].on_gpu() ? call.outputs[i].buffer().data : nullptr};
    }
  }

  const std::shared_ptr<KernelObserver> inner_;
  EngineWatch& watch_;
  RuntimeRecord& runtime_;
  std::map<const Graph*, std::map<Place, Computed>> computed_;
};

}  // namespace

std::shared_ptr<KernelObserver> TrackKernels(std::shared_ptr<KernelObserver> inner,
                                             EngineWatch& watch, RuntimeRecord& runtime) {
  return std::make_shared<KernelTracker>(std::move(inner), watch, runtime);
}

TensorMap LendInputs(TensorMap inputs, EngineWatch& watch, JobRecord& job) {
  const auto lend = [&](const Tensor& own) {
    watch.Edit([&] {
      job.inputs.push_back(own);
      ++job.lent_inputs;
    });
    return Buffer{{own.buffer().data.get(), LentInput{&watch, &job}}, own.buffer().size};
  };
  for (auto& [name, value] : inputs) value = Rewrapped(value, lend);
  return inputs;
}

void TrackWeights(Graph& graph, EngineWatch& watch, std::shared_ptr<History> history) {
  SessionRecord* session = nullptr;
  watch.Edit([&] {
    std::list<SessionRecord>& sessions = history->runtime().record->sessions;
    session = &sessions.emplace_back(std::move(history));
  });
  const auto track = [&](const Tensor& weight) {
    const Buffer& own = weight.buffer();
    auto release = [&watch, session, kept = own](std::byte* /*data*/) mutable {
      ExpectNoRuntimeLock(watch, "the deleter of a weight");
      kept = {};
      watch.Edit([&] { --session->live_weights; });
    };
    watch.Edit([&] { ++session->live_weights; });
    return Buffer{{own.data.get(), std::move(release)}, own.size};
  };
  for (Value& value : graph.values) value.constant = Rewrapped(value.constant, track);
}

}  // namespace temper
