// `temper serve`: the flags, files and signals around an InferenceServer.

#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <tuple>

#include "absl/time/clock.h"

#include "cli/adapter_loader.h"
#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/progress.h"
#include "cli/stop_signals.h"
#include "runtime/serve/inference_protocol.h"
#include "runtime/serve/inference_server.h"

namespace temper {
namespace {

constexpr absl::Duration kWatchInterval = absl::Milliseconds(100);
constexpr absl::Duration kLongestTransferTime = absl::Seconds(30);
constexpr int64_t kMaxQueueSetting = 1'000'000;

// Tells a model's file from any other that has had its name, also through a link.
using FileStamp = std::tuple<ino_t, off_t, absl::Time, absl::Time>;

FileStamp StampOf(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, absl::TimeFromTimespec(status.st_mtim),
          absl::TimeFromTimespec(status.st_ctim)};
}

struct WatchedModel {
  std::string path;
  std::string name;
  FileStamp loaded;  // Of the latest attempt to load it.
  FileStamp seen;
};

class ServeCommand final : public Command {
 public:
  Help help() const override {
    return {"serve", "Serve models over HTTP, by the Open Inference Protocol",
            "temper serve minilm.onnx resnet50.onnx --port 8000"};
  }

  void Declare(Flags& flags) override {
    flags.Required("MODEL", paths_,
                   "The models; each is named by its file's stem, and reloaded when that changes");
    flags.Text("--host", host_, "The address to listen on; the server has no TLS and no passwords");
    flags.Integer("--port", port_, 0, UINT16_MAX, "The port; 0 takes a free one");
    flags.Integer("--max-batch", options_.queue.max_batch, 1, kMaxQueueSetting,
                  "The most rows in a run that requests share; 1 turns batching off");
    flags.Integer("--max-queue", options_.queue.max_waiting, 1, kMaxQueueSetting,
                  "How many requests may wait for each model; further ones get 503");
    flags.Integer("--concurrency", concurrency_, 0, kMaxThreads,
                  "How many runs of a model may be in progress at once; 0 means a quarter of the "
                  "threads, and at least 2");
    flags.Time("--timeout", options_.timeout,
               "The longest time for a request; a later one gets 504");
    flags.Size("--max-request", max_request_, "The largest request; a larger one gets 413");
    runtime_.Declare(flags);
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const HttpAdapter* const http, LoadAdapter<HttpAdapter>("serving"));
    ABSL_ASSIGN_OR_RETURN(std::vector<WatchedModel> models, NameModels());
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Runtime> runtime, runtime_.MakeRuntime());
    InferenceServer server(runtime, OptionsFor(*runtime));
    for (WatchedModel& model : models) ABSL_RETURN_IF_ERROR(Load(model, *runtime, server));

    CatchStopSignals();
    // A client that goes away must not stop the server.
    std::signal(SIGPIPE, SIG_IGN);
    ABSL_ASSIGN_OR_RETURN(
        std::unique_ptr<Listener> listener,
        http->Listen({host_, static_cast<int>(port_)},
                     std::min(options_.timeout, kLongestTransferTime), server, ErrorReply));
    const std::string url = "http://" + Endpoint{host_, listener->port()}.ToString();
    Progress().Note("listening on " + url);
    for (const WatchedModel& model : models)
      Progress().Note(absl::StrCat("  POST ", url, "/v2/models/", model.name, "/infer"));
    while (!Interrupted()) {
      absl::SleepFor(kWatchInterval);
      for (WatchedModel& model : models) ReloadIfChanged(model, *runtime, server);
    }
    Progress().Note("answering the requests that have arrived");
    server.Drain();
    listener.reset();
    return Report{.json = {{"url", url}, {"signal", StopSignal()}}, .text = "stopped\n"};
  }

 private:
  absl::StatusOr<std::vector<WatchedModel>> NameModels() const {
    std::vector<WatchedModel> models;
    for (const std::string& path : paths_) {
      const std::string name = std::filesystem::path(path).stem();
      if (const auto other = std::ranges::find(models, name, &WatchedModel::name);
          other != models.end())
        return Invalid(other->path, " and ", path, " would both be named '", name,
                       "'; give one a link of another name");
      models.push_back({path, name});
    }
    return models;
  }

  ServerOptions OptionsFor(const Runtime& runtime) const {
    constexpr int kThreadsPerRun = 4, kRequestsInMemory = 4;
    ServerOptions options = options_;
    options.queue.concurrency = concurrency_ != 0 ? static_cast<int>(concurrency_)
                                                  : std::max(2, runtime.threads() / kThreadsPerRun);
    options.session = runtime_.session_options();
    // Batches of many sizes and lengths each have a plan. The runtime bounds their bytes.
    options.session.max_plans = 256;
    options.max_request_bytes = std::min<uint64_t>(max_request_, SIZE_MAX / kRequestsInMemory);
    options.max_pending_bytes =
        std::max(options.max_pending_bytes, kRequestsInMemory * options.max_request_bytes);
    options.version = TEMPER_VERSION;
    options.on_unbatched = [](std::string_view model, std::string_view why) {
      Progress().Note(absl::StrCat("requests for '", model, "' run one by one: ", why));
    };
    return options;
  }

  static absl::Status Load(WatchedModel& model, const Runtime& runtime, InferenceServer& server) {
    model.loaded = model.seen = StampOf(model.path);
    ABSL_ASSIGN_OR_RETURN(Graph graph, RuntimeFlags::Load(model.path, runtime));
    return InContext(server.Load(model.name, std::move(graph)), model.path);
  }

  // A file that is still being written is left until it has rested for one interval.
  static void ReloadIfChanged(WatchedModel& model, const Runtime& runtime,
                              InferenceServer& server) {
    const FileStamp stamp = StampOf(model.path);
    if (std::exchange(model.seen, stamp) != stamp || stamp == model.loaded) return;
    const absl::Status loaded = Load(model, runtime, server);
    Progress().Note(loaded.ok() ? absl::StrCat("reloaded ", model.path)
                                : absl::StrCat("still serving the earlier '", model.name,
                                               "': ", loaded.message()));
  }

  std::vector<std::string> paths_;
  std::string host_ = "127.0.0.1";
  int64_t port_ = 8000;
  int64_t concurrency_ = 0;
  ServerOptions options_;
  uint64_t max_request_ = options_.max_request_bytes;
  RuntimeFlags runtime_;
};

}  // namespace

std::unique_ptr<Command> MakeServeCommand() { return std::make_unique<ServeCommand>(); }

}  // namespace temper
