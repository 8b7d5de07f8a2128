#include "bindings/c/handles.h"
#include "bindings/common/setup.h"

#include "runtime/onnx/model.h"

temper_error* temper_model_load(const char* path, temper_model** model) {
  return temper::NewHandle(model, [&]() -> absl::StatusOr<temper::Graph> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"path", path}}));
    return temper::LoadModel(path, /*allocator=*/nullptr, temper::SharedRegistry().get());
  });
}

temper_error* temper_model_parse(const void* data, size_t bytes, temper_model** model) {
  return temper::NewHandle(model, [&]() -> absl::StatusOr<temper::Graph> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"data", data, bytes}}));
    return temper::ParseModel({static_cast<const char*>(data), bytes},
                              {.registry = temper::SharedRegistry().get()});
  });
}

temper_error* temper_model_keep_state(temper_model* model, const char* input, const char* output) {
  return temper::Guarded([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"model", model}, {"input", input}, {"output", output}}));
    model->state.push_back({input, output});
    return absl::OkStatus();
  });
}

temper_error* temper_model_keep_past(temper_model* model) {
  return temper::Guarded([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"model", model}}));
    ABSL_ASSIGN_OR_RETURN(const auto pairs, temper::RequirePastAndPresent(model->graph));
    model->state.insert(model->state.end(), pairs.begin(), pairs.end());
    return absl::OkStatus();
  });
}

void temper_model_release(temper_model* model) { delete model; }
