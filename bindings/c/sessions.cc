#include "bindings/c/handles.h"

namespace temper {
namespace {

std::vector<temper_port> PortHandles(std::span<const Port> ports) {
  std::vector<temper_port> handles;
  for (const Port& port : ports) handles.push_back({port});
  return handles;
}

absl::StatusOr<TensorMap> NamedInputs(const char* const* names, temper_tensor* const* inputs,
                                      size_t count) {
  ABSL_RETURN_IF_ERROR(NotNull({{"names", static_cast<const void*>(names), count},
                                {"inputs", static_cast<const void*>(inputs), count}}));
  TensorMap named;
  for (size_t i = 0; i < count; ++i) {
    ABSL_RETURN_IF_ERROR(NotNull({{"an input's name", names[i]}}));
    if (inputs[i] == nullptr) return Invalid("input '", names[i], "' is NULL");
    if (!named.emplace(names[i], inputs[i]->value).second)
      return Invalid("input '", names[i], "' is given twice");
  }
  return named;
}

RunOptions RunOptionsOf(const temper_state* state, double timeout) {
  return {.state = state != nullptr ? state->value : nullptr, .timeout = TimeoutOf(timeout)};
}

const DeclaredType* DeclarationOf(const temper_port* port) {
  return port != nullptr && port->value.declared ? &*port->value.declared : nullptr;
}

const DeclaredDim* DimOf(const temper_port* port, size_t axis) {
  return std::cmp_less(axis, temper_port_rank(port)) ? &(*DeclarationOf(port)->dims)[axis]
                                                     : nullptr;
}

}  // namespace
}  // namespace temper

temper_error* temper_session_create(temper_runtime* runtime, const temper_model* model,
                                    temper_session** session) {
  return temper::NewHandle(session, [&]() -> absl::StatusOr<temper_session> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"runtime", runtime}, {"model", model}}));
    ABSL_ASSIGN_OR_RETURN(
        const auto compiled,
        temper::Session::Compile(runtime->value, model->graph, {.state = model->state}));
    return temper_session{compiled, temper::PortHandles(compiled->inputs()),
                          temper::PortHandles(compiled->outputs())};
  });
}

size_t temper_session_input_count(const temper_session* session) {
  return session != nullptr ? session->inputs.size() : 0;
}

size_t temper_session_output_count(const temper_session* session) {
  return session != nullptr ? session->outputs.size() : 0;
}

const temper_port* temper_session_input(const temper_session* session, size_t index) {
  return index < temper_session_input_count(session) ? &session->inputs[index] : nullptr;
}

const temper_port* temper_session_output(const temper_session* session, size_t index) {
  return index < temper_session_output_count(session) ? &session->outputs[index] : nullptr;
}

const char* temper_port_name(const temper_port* port) {
  return port != nullptr ? port->value.name.c_str() : "";
}

int temper_port_kind(const temper_port* port) {
  const temper::DeclaredType* const declared = temper::DeclarationOf(port);
  return declared != nullptr ? static_cast<int>(declared->kind) : TEMPER_TENSOR;
}

int temper_port_type(const temper_port* port) {
  const temper::DeclaredType* const declared = temper::DeclarationOf(port);
  return declared != nullptr ? static_cast<int>(declared->dtype) : 0;
}

int temper_port_rank(const temper_port* port) {
  const temper::DeclaredType* const declared = temper::DeclarationOf(port);
  return declared != nullptr && declared->dims ? static_cast<int>(declared->dims->size()) : -1;
}

int64_t temper_port_dim(const temper_port* port, size_t axis) {
  const temper::DeclaredDim* const dim = temper::DimOf(port, axis);
  return dim != nullptr && dim->size >= 0 ? dim->size : -1;
}

const char* temper_port_dim_name(const temper_port* port, size_t axis) {
  const temper::DeclaredDim* const dim = temper::DimOf(port, axis);
  return dim != nullptr ? dim->symbol.c_str() : "";
}

temper_error* temper_session_run(temper_session* session, temper_state* state, double timeout,
                                 const char* const* names, temper_tensor* const* inputs,
                                 size_t input_count, temper_tensor** outputs, size_t output_count) {
  return temper::NewOutputs(
      outputs, output_count, [&]() -> absl::StatusOr<std::vector<temper::Tensor>> {
        ABSL_RETURN_IF_ERROR(temper::NotNull({{"session", session}}));
        // This is checked before the run, which would change the state.
        ABSL_RETURN_IF_ERROR(temper::CheckOutputCount(output_count, session->outputs.size()));
        ABSL_ASSIGN_OR_RETURN(const auto named, temper::NamedInputs(names, inputs, input_count));
        return session->value->Run(named, temper::RunOptionsOf(state, timeout));
      });
}

temper_error* temper_session_submit(temper_session* session, temper_state* state, double timeout,
                                    const char* const* names, temper_tensor* const* inputs,
                                    size_t input_count, temper_future** future) {
  return temper::NewHandle(future, [&]() -> absl::StatusOr<temper_future> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"session", session}}));
    ABSL_ASSIGN_OR_RETURN(const auto named, temper::NamedInputs(names, inputs, input_count));
    return temper_future{session->value->Submit(named, temper::RunOptionsOf(state, timeout))};
  });
}

void temper_session_close(temper_session* session) {
  if (session != nullptr) session->value->Close();
}

void temper_session_release(temper_session* session) { delete session; }
