#pragma once

#include <set>
#include <string>

#include "kernels/testing/random.h"
#include "runtime/base/network.h"
#include "runtime/tensor/tensor.h"

// A client of the Open Inference Protocol, which shares no code with the server's side.
namespace temper {

struct ClientMessage {
  Headers headers;
  std::string body;
};

struct ClientRequest {
  std::string id;
  TensorMap inputs;
  std::set<std::string> outputs;  // Empty means all.
  int64_t timeout_microseconds = 0;
};

// Writes each tensor as binary, as a flat list or as nested lists, as `random` decides. The same
// goes for the outputs that it asks for. All tensors must have numbers of kAllDTypes, or strings.
ClientMessage WriteClientRequest(const ClientRequest& request, Random& random);

// Makes one mistake in a request that has an input, such that a server must refuse it.
ClientMessage WriteBadClientRequest(const ClientRequest& request, Random& random);

// Returns the outputs of a successful reply, or an error that says how it is malformed.
absl::StatusOr<TensorMap> ReadClientReply(const Reply& reply, const std::string& id);

// Returns whether the body is the protocol's error: an object with a text "error".
bool IsErrorBody(const std::string& body);

}  // namespace temper
