// Feeds raw bytes to the decoders of inference requests and of workers' updates. What they accept
// must survive being written and read. A first line of digits is the length of a request's JSON.

#include "absl/strings/ascii.h"

#include "fuzz/targets/support/libfuzzer.h"
#include "repro/oracles/protocol_client.h"
#include "repro/oracles/test_data.h"
#include "runtime/cluster/messages.h"
#include "runtime/serve/inference_protocol.h"

namespace temper {
namespace {

void RequireBadInput(const absl::Status& status) {
  if (!IsBadInput(status)) Fail({"internal-error: request", status.ToString()});
}

// Sends the inputs back as outputs, and reads those with the harness's own client.
void CheckInferRequest(std::string_view body) {
  std::string_view json_length;
  if (const size_t end = body.find('\n');
      end != std::string_view::npos && absl::ascii_isdigit(body[0])) {
    json_length = body.substr(0, end);
    body.remove_prefix(end + 1);
  }
  absl::StatusOr<InferRequest> request = DecodeInferRequest(body, json_length);
  if (!request.ok()) return RequireBadInput(request.status());
  const std::string id = request->id.value_or("");
  request->id = id;
  request->outputs.clear();
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : request->inputs) {
    request->outputs.push_back({name, request->binary_outputs});
    tensors.push_back(tensor);
  }
  const absl::StatusOr<Reply> reply = EncodeInferReply("m", *request, tensors);
  if (!reply.ok()) return RequireBadInput(reply.status());
  absl::StatusOr<TensorMap> outputs = ReadClientReply(*reply, id);
  if (!outputs.ok()) Fail({"round-trip: request", outputs.status().ToString()});
  for (const auto& [name, tensor] : request->inputs) {
    if (const auto difference = FindDifference(tensor, (*outputs)[name], {0, 0}))
      Fail({"round-trip: request", *difference});
  }
}

void CheckUpdate(std::string_view bytes) {
  const absl::StatusOr<Update> update = ParseUpdate(bytes);
  if (!update.ok()) return RequireBadInput(update.status());
  const std::string written = SerializeUpdate(*update).value();
  const absl::StatusOr<Update> again = ParseUpdate(written);
  if (!again.ok() || SerializeUpdate(*again).value() != written)
    Fail({"round-trip: update", again.status().ToString()});
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) { return SetDefaultFlags(argc, argv); }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  CheckInferRequest(InputText(data, size));
  CheckUpdate(InputText(data, size));
  return 0;
}

}  // namespace temper
