// Takes a ServerScenarioStep. Clients call an InferenceServer at once, and each answer must be what
// a session gives for that request alone, or an error that the request or the server's state
// explains.

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"

#include "repro/oracles/protocol_client.h"
#include "repro/oracles/skips.h"
#include "repro/oracles/test_data.h"
#include "repro/run/case_data.h"
#include "repro/run/cluster/answer_log.h"
#include "repro/run/cluster/stack_series.h"
#include "repro/run/scenarios/scenario.h"
#include "repro/run/steps/scenarios.h"
#include "runtime/serve/inference_server.h"
#include "runtime/tensor/convert.h"
#include "sanitizers/seams/sim_network.h"
#include "sanitizers/seams/situations.h"

namespace temper {
namespace {

constexpr const char* kVersionOutput = "served_version";
constexpr const char* kInferPath = "/v2/models/m/infer";
constexpr size_t kLargestServedRequest = size_t{1} << 20;

// Adds an output with the first input's shape, each element of which is `version`.
Graph WithVersionOutput(Graph graph, int64_t version) {
  const ValueId shape = graph.AddValue({"served_shape"}), filled = graph.AddValue({kVersionOutput});
  graph.nodes.push_back({"Shape", {graph.inputs[0].value}, {shape}});
  graph.nodes.push_back({"ConstantOfShape",
                         {shape},
                         {filled},
                         {{"value", Tensor::From<int64_t>({1}, {version}).value()}}});
  graph.outputs.push_back({kVersionOutput, filled});
  return graph;
}

class ServerScenario : Scenario {
 public:
  ServerScenario(const StepContext& context, const ServerScenarioStep& step)
      : Scenario(context), step_(step), source_(context.test_case().graphs.at(step.graph)) {}

  HandleOr Run() {
    using Self = ServerScenario;
    constexpr std::array kTake = {&Self::Burst,     &Self::OneRequest, &Self::BadRequest,
                                  &Self::BadValues, &Self::Slow,       &Self::Reload,
                                  &Self::BadReload, &Self::Drain,      &Self::Mishap,
                                  &Self::Wait,      &Self::Inspect};
    static_assert(kTake.size() == ServerScenarioStep::kActions.size());
    ABSL_ASSIGN_OR_RETURN(graph_, data_.WithWeights(source_));
    if (graph_.inputs.empty() || graph_.opset < 9)
      return Invalid("a served graph needs an input, and opset 9 or later");
    const auto alone = Session::Compile(runtime_, graph_, {.kernels = KernelTier::kReference});
    if (IsBadInput(alone.status()) && !IsDisturbed()) return alone.status();
    if (!Succeeded(alone.status(), "compile")) return nullptr;
    alone_ = *alone;
    Reload();
    if (loads_ == 0) return nullptr;
    std::unique_ptr<Listener> listener = network_.Listen(log_);
    HandleOr result = Play(step_.actions, ServerScenarioStep::kActions,
                           [&](size_t action) { (this->*kTake[action])(); });
    clients_.clear();
    listener = nullptr;
    CheckAnswers();
    if (!stopped() && !IsDisturbed()) CheckStacks();
    return result;
  }

 private:
  // What a request must get from a server that has room for it.
  struct Sent {
    int status = Reply::kOk;
    TensorMap outputs;
    bool may_be_late = false;
    bool may_be_refused = false;  // It asks for strings that are no text, as JSON.
  };

  // Requests of one `shape` differ only in their rows and their values.
  absl::StatusOr<TensorMap> DrawInputs(int64_t shape, std::optional<FillRule> for_integers = {}) {
    return DrawRows(random_.OneOf({0, 0, 0, 1, 1, 2, 3}), shape, for_integers);
  }

  // With 0 `rows`, the inputs have as many as the case's data.
  absl::StatusOr<TensorMap> DrawRows(int64_t rows, int64_t shape,
                                     std::optional<FillRule> for_integers = {}) {
    CaseGraph varied = source_;
    for (const Port& input : graph_.inputs) {
      const auto found = varied.data.find(input.name);
      if (found == varied.data.end() || !found->second.is_filled() || !input.declared->dims)
        continue;
      CaseTensor& tensor = found->second;
      Dims dims = tensor.type.dims();
      if (dims.empty() || dims.size() != input.declared->dims->size()) continue;
      if (rows > 0 && input.declared->dims->front().size < 0) dims.front() = rows;
      if (dims.size() > 1 && input.declared->dims->back().size < 0) dims.back() += shape;
      ABSL_ASSIGN_OR_RETURN(tensor.type, TensorType::Make(tensor.type.dtype(), std::move(dims)));
      if (for_integers && !IsFloat(tensor.type.dtype())) tensor.fill.rule = *for_integers;
    }
    return data_.Inputs(RunStep{.seed = random_.Between(0, 999)}, varied);
  }

  // Returns nothing if the request cannot be judged.
  std::optional<std::pair<ClientRequest, Sent>> Prepare(absl::StatusOr<TensorMap> inputs) {
    if (!inputs.ok()) return Stop(inputs.status()), std::nullopt;
    ClientRequest request{.id = absl::StrCat(sent_.size()), .inputs = *std::move(inputs)};
    const absl::StatusOr<std::vector<Tensor>> outputs = alone_->Run(request.inputs);
    if (absl::IsInvalidArgument(outputs.status()) || absl::IsUnimplemented(outputs.status()))
      return std::pair(std::move(request), Sent{.status = Reply::kBadRequest});
    if (!Succeeded(outputs.status(), "run")) return std::nullopt;
    Sent sent{.outputs = Snapshot(ByPort(alone_->outputs(), *outputs))};
    if (random_.OneIn(3)) {
      std::erase_if(sent.outputs, [&](const auto& /*output*/) { return random_.OneIn(2); });
      request.outputs = {kVersionOutput};
      for (const auto& [name, tensor] : sent.outputs) request.outputs.insert(name);
    }
    for (const auto& [name, tensor] : sent.outputs)
      sent.may_be_refused |= tensor.dtype() == DType::kString;
    return std::pair(std::move(request), std::move(sent));
  }

  void Send(ClientMessage message, Sent sent) {
    if (message.body.size() > kLargestServedRequest &&
        HeaderOf(message.headers, "body") != "stalled")
      sent.status = Reply::kTooLarge;
    message.headers["number"] = absl::StrCat(sent_.size());
    sent_.push_back(std::move(sent));
    clients_.push_back(Spawn([this, sending = std::move(message)] {
      network_.Connect(0)
          ->Call({.path = kInferPath, .headers = sending.headers}, sending.body, absl::Seconds(20))
          .IgnoreError();
    }));
  }

  // All are prepared first, so that they arrive close together.
  void SendAll(std::vector<absl::StatusOr<TensorMap>> all_inputs) {
    std::vector<std::pair<ClientRequest, Sent>> prepared;
    for (absl::StatusOr<TensorMap>& inputs : all_inputs) {
      if (auto next = Prepare(std::move(inputs))) prepared.push_back(*std::move(next));
    }
    for (auto& [request, sent] : prepared) {
      request.id = absl::StrCat(sent_.size());
      sent.may_be_late = random_.OneIn(10);
      if (sent.may_be_late) request.timeout_microseconds = random_.Between(1, 300);
      ClientMessage message = WriteClientRequest(request, random_);
      Send(std::move(message), std::move(sent));
    }
  }

  void Burst() {
    std::vector<absl::StatusOr<TensorMap>> inputs;
    for (int64_t left = random_.Between(2, 4); left > 0; --left)
      inputs.push_back(DrawInputs(random_.OneIn(6) ? 1 : 0));
    SendAll(std::move(inputs));
  }

  void OneRequest() { SendAll({DrawInputs(random_.Index(2))}); }

  // An index that is out of range shows only in the run, which others may share.
  void BadValues() { SendAll({DrawInputs(0), DrawInputs(0, FillRule::kWide), DrawInputs(0)}); }

  void BadRequest() {
    const auto prepared = Prepare(DrawInputs(0));
    if (!prepared) return;
    if (random_.OneIn(8)) return Send({.body = std::string(kLargestServedRequest + 1, ' ')}, {});
    Send(WriteBadClientRequest(prepared->first, random_), {.status = Reply::kBadRequest});
  }

  // The body takes its time, and may break off or outlast the request's own time limit.
  void Slow() {
    auto prepared = Prepare(DrawInputs(0));
    if (!prepared) return;
    auto& [request, sent] = *prepared;
    const int fate = random_.Index(3);
    if (fate == 1 && sent.status == Reply::kOk) {
      request.timeout_microseconds = absl::ToInt64Microseconds(AnswerLog::kSlowBodyTime) / 2;
      sent.status = Reply::kDeadlinePassed;
    }
    if (fate == 2) sent.status = Reply::kStalled;
    ClientMessage message = WriteClientRequest(request, random_);
    message.headers["body"] = fate == 2 ? "stalled" : "slow";
    Send(std::move(message), std::move(sent));
  }

  void Reload() {
    int64_t version = 0;
    log_.Change([&](AnswerLog::ServerState& state) { version = ++state.loads_begun; });
    const absl::Status loaded = server_.Load("m", WithVersionOutput(graph_, version));
    if (absl::IsUnimplemented(loaded))
      return CountSkip("server: the protocol cannot carry a port of the graph");
    if (!Succeeded(loaded, "load")) return;
    log_.Change([&](AnswerLog::ServerState& state) { state.newest_load = version; });
    ++loads_;
  }

  // Later answers show that the earlier version has stayed.
  void BadReload() {
    Graph broken = WithVersionOutput(graph_, -1);
    broken.nodes.back().inputs[0] = broken.AddValue({"undefined"});
    ExpectRefusal(server_.Load("m", std::move(broken)), "a model that does not compile");
  }

  void Drain() {
    log_.Change([](AnswerLog::ServerState& state) { state.is_draining = true; });
    server_.Drain();
    log_.Change([](AnswerLog::ServerState& state) { state.has_drained = true; });
    Expect(std::ranges::none_of(log_.entries(), &AnswerLog::Entry::is_reading),
           "server: drained too soon", "a request that was accepted is still arriving");
    is_drained_ = true;
  }

  void Mishap() {
    network_.Plan({static_cast<SimNetwork::Mishap::Kind>(random_.Index(5)), "", random_.Index(3),
                   absl::Microseconds(random_.OneOf({20, 200, 2000}))});
  }

  void Wait() {
    SleepOn(context_.workload().threading(),
            absl::Microseconds(random_.OneOf({10, 60, 300, 60'000})));
  }

  Reply Get(const std::string& path) {
    return server_.Answer({.method = "GET", .path = path}, [](auto /*take*/) { return true; });
  }

  void Inspect() {
    const int ready = is_drained_ ? Reply::kUnavailable : Reply::kOk;
    for (const auto& [path, status] : std::initializer_list<std::pair<const char*, int>>{
             {"/v2", Reply::kOk},
             {"/v2/health/live", Reply::kOk},
             {"/v2/health/ready", ready},
             {"/v2/models/m", Reply::kOk},
             {"/v2/models/m/versions/1/ready", ready},
             {"/metrics", Reply::kOk},
             {"/v2/models/m/versions/2", Reply::kNotFound},
             {"/v2/models/other", Reply::kNotFound},
             {"/v1", Reply::kNotFound},
             {kInferPath, Reply::kWrongMethod}}) {
      const int got = Get(path).status;
      Expect(got == status, "server: wrong status",
             absl::StrCat(path, " gives ", got, "; expected ", status));
    }
  }

  bool IsExplained(const AnswerLog::Entry& entry, const Sent& sent) const {
    const int status = entry.reply.status;
    if (entry.before.has_drained) return status == Reply::kUnavailable;
    if (status == Reply::kUnavailable &&
        (entry.after.is_draining || std::cmp_greater(entry.most_in_progress, step_.max_queue)))
      return true;
    if (status == Reply::kDeadlinePassed && sent.may_be_late) return true;
    if (status == Reply::kBadRequest && sent.may_be_refused) return true;
    if (status == sent.status) return true;
    if ((status != Reply::kInternalError && status != Reply::kUnavailable) || !IsDisturbed())
      return false;
    CountSkip("server: a fault or a close has failed a request");
    return true;
  }

  void CheckOutputs(const AnswerLog::Entry& entry, const std::string& id, const Sent& sent) {
    absl::StatusOr<TensorMap> outputs = ReadClientReply(entry.reply, id);
    if (!Expect(outputs.ok(), "server: malformed reply", outputs.status().message())) return;
    if (!Expect(outputs->contains(kVersionOutput) && outputs->size() == sent.outputs.size() + 1,
                "server: malformed reply", "it has other outputs than were asked for"))
      return;
    for (const int64_t version : ToInt64s(outputs->at(kVersionOutput))) {
      Expect(version >= entry.before.newest_load && version <= entry.after.loads_begun,
             "server: wrong version",
             absl::StrCat("request ", id, " was answered by load ", version));
    }
    for (const auto& [name, expected] : sent.outputs) {
      if (const auto difference = FindDifference(expected, (*outputs)[name], {1e-6, 0}))
        Report(Finding{"server: wrong rows",
                       absl::StrCat("request ", id, ", output '", name, "': ", *difference)});
    }
  }

  void CheckStacks() {
    std::vector<TensorMap> requests;
    for (const int64_t rows = random_.Index(3); requests.size() < 4;) {
      const absl::StatusOr<TensorMap> inputs = DrawRows(rows, /*shape=*/0);
      if (!inputs.ok()) return;  // An action has reported that.
      requests.push_back(*inputs);
    }
    const Verdict verdict = CheckStacksOfEachSize(runtime_, graph_, *alone_, requests, random_);
    if (Succeeded(verdict.status(), "stack")) Report(*verdict);
  }

  void CheckAnswers() {
    std::map<int, int64_t> by_status;
    for (const AnswerLog::Entry& entry : log_.entries()) {
      const std::string& id = entry.headers.at("number");
      const Sent& sent = sent_[std::stoul(id)];
      const Reply& reply = entry.reply;
      ++by_status[reply.status];
      if (!Expect(IsExplained(entry, sent), "server: wrong status",
                  absl::StrCat("request ", id, " got ", reply.status, "; expected ", sent.status,
                               ": ", reply.status == Reply::kOk ? "" : reply.body)))
        return;
      if (reply.status == Reply::kOk) CheckOutputs(entry, id, sent);
      if (reply.status != Reply::kOk)
        Expect(IsErrorBody(reply.body), "server: malformed reply", reply.body);
    }
    const std::string metrics = Get("/metrics").body;
    std::vector<std::string> samples = {
        absl::StrCat("temper_model_loads_total{model=\"m\"} ", loads_, "\n")};
    for (const auto& [status, count] : by_status)
      samples.push_back(
          absl::StrCat("temper_requests_total{model=\"m\",code=\"", status, "\"} ", count, "\n"));
    for (const std::string& sample : samples)
      Expect(absl::StrContains(metrics, sample), "server: wrong metrics", "they lack " + sample);
    if (!absl::StrContains(metrics, "temper_batched_requests_total{model=\"m\"} 0\n"))
      NoteSituation("requests shared a run");
  }

  const ServerScenarioStep& step_;
  const CaseGraph& source_;
  const ByName<TensorMap> no_results_;
  const CaseData data_{context_.test_case(), no_results_};
  Graph graph_;
  std::shared_ptr<Session> alone_;
  std::vector<Sent> sent_;
  int64_t loads_ = 0;
  bool is_drained_ = false;

  // Reference kernels give the same bits for a row in any batch.
  InferenceServer server_{
      runtime_,
      {.queue = {step_.max_queue, step_.max_batch, static_cast<int>(step_.concurrency)},
       .session = {.kernels = KernelTier::kReference},
       .max_request_bytes = kLargestServedRequest}};
  AnswerLog log_{server_, context_.journal(), context_.workload().threading()};
  SimNetwork network_{context_.workload().threading()};
  std::vector<std::unique_ptr<Thread>> clients_;
};

}  // namespace

HandleOr Take(const StepContext& context, const ServerScenarioStep& step) {
  return ServerScenario(context, step).Run();
}

}  // namespace temper
