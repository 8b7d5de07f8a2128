/* Calls each part of the C API. It runs in a folder with the models of models.py, and is also
 * compiled as C++. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <temper.h>

static void require(int condition, int line, const char* details) {
  if (condition) return;
  fprintf(stderr, "api_test.c:%d: failed. %s\n", line, details);
  exit(1);
}

static void require_error(temper_error* error, int code, const char* text, int line) {
  const char* message = temper_error_message(error);
  require(temper_error_code(error) == code && strstr(message, text) != NULL, line, message);
  temper_error_release(error);
}

#define REQUIRE(condition) require(condition, __LINE__, #condition)
#define FAILS(call, code, text) require_error(call, code, text, __LINE__)
#define WORKS(call) FAILS(call, TEMPER_OK, "")

static temper_session* open_session(const char* path, int keeps_past) {
  temper_runtime* runtime;
  temper_model* model;
  temper_session* session;
  WORKS(temper_runtime_create("cpu", 2, 0, &runtime));
  WORKS(temper_model_load(path, &model));
  if (keeps_past) WORKS(temper_model_keep_state(model, "past", "present"));
  WORKS(temper_session_create(runtime, model, &session));
  temper_model_release(model);
  temper_runtime_release(runtime);
  return session;
}

static temper_tensor* floats(int64_t count) {
  const float values[] = {1, 2, 3};
  temper_tensor* tensor;
  WORKS(temper_tensor_copy(TEMPER_FLOAT, &count, 1, values, count * sizeof(float), &tensor));
  return tensor;
}

static float take_first(temper_tensor* tensor) {
  const float first = *(const float*)temper_tensor_data(tensor);
  temper_tensor_release(tensor);
  return first;
}

static void count_call(void* counter) { ++*(int*)counter; }

static void test_a_borrowed_input_is_read_in_place_and_released_once(void) {
  temper_session* session = open_session("double.onnxtxt", 0);
  const temper_port* port = temper_session_input(session, 0);
  const int64_t count = 2;
  const char* name = temper_port_name(port);
  float values[] = {1, 2};
  int releases = 0;
  temper_tensor *x, *y;
  REQUIRE(temper_session_input_count(session) == 1 && temper_session_output(session, 1) == NULL);
  REQUIRE(temper_port_type(port) == TEMPER_FLOAT && temper_port_kind(port) == TEMPER_TENSOR);
  REQUIRE(temper_port_rank(port) == 1 && temper_port_dim(port, 0) == -1);
  REQUIRE(strcmp(temper_port_dim_name(port, 0), "N") == 0 && !*temper_port_dim_name(port, 1));
  WORKS(temper_tensor_borrow(TEMPER_FLOAT, &count, 1, values, 8, count_call, &releases, &x));
  values[0] = 21;
  WORKS(temper_session_run(session, NULL, TEMPER_NO_TIMEOUT, &name, &x, 1, &y, 1));
  REQUIRE(releases == 0);
  temper_tensor_release(x);
  temper_session_release(session);
  REQUIRE(releases == 1 && temper_tensor_dims(y)[0] == 2 && temper_tensor_bytes(y) == 8);
  REQUIRE(take_first(y) == 42);
  FAILS(temper_tensor_borrow(TEMPER_FLOAT, &count, 1, values, 7, count_call, &releases, &x),
        TEMPER_INVALID_ARGUMENT, "needs 8 bytes");
  REQUIRE(releases == 2 && x == NULL);
}

static void test_errors_say_what_is_wrong(void) {
  temper_session* session = open_session("gather.onnxtxt", 0);
  const char* names[] = {"x", "i"};
  const int64_t one = 1, index = 7;
  temper_tensor *inputs[2], *y;
  temper_runtime* runtime;
  temper_model* model;
  temper_error* error;
  inputs[0] = floats(3);
  WORKS(temper_tensor_copy(TEMPER_INT64, &one, 1, &index, sizeof index, &inputs[1]));
  error = temper_session_run(session, NULL, TEMPER_NO_TIMEOUT, names, inputs, 2, &y, 1);
  REQUIRE(strcmp(temper_error_node(error), "pick") == 0 && y == NULL);
  REQUIRE(strcmp(temper_error_op(error), "Gather") == 0);
  FAILS(error, TEMPER_INVALID_ARGUMENT, "index 7");
  FAILS(temper_session_run(session, NULL, 1, names, inputs, 2, &y, 0), TEMPER_INVALID_ARGUMENT,
        "has 1 outputs");
  FAILS(temper_session_run(NULL, NULL, 1, names, inputs, 2, &y, 1), TEMPER_INVALID_ARGUMENT,
        "session is NULL");
  temper_session_close(session);
  error = temper_session_run(session, NULL, 1, names, inputs, 2, &y, 1);
  REQUIRE(strcmp(temper_error_reason(error), "closed") == 0);
  FAILS(error, TEMPER_FAILED_PRECONDITION, "closed");
  FAILS(temper_model_load("absent.onnx", &model), TEMPER_INVALID_ARGUMENT, "absent.onnx");
  FAILS(temper_model_parse("\xff", 1, &model), TEMPER_INVALID_ARGUMENT, "");
  FAILS(temper_runtime_create("tpu", 0, 0, &runtime), TEMPER_INVALID_ARGUMENT, "'tpu'");
  FAILS(temper_tensor_copy(99, NULL, 0, &one, 1, &y), TEMPER_INVALID_ARGUMENT, "number 99");
  temper_tensor_release(inputs[0]);
  temper_tensor_release(inputs[1]);
  temper_session_release(session);
}

static void test_strings_sequences_and_optionals(void) {
  const char* strings[] = {"a", "b\0c"};
  const size_t lengths[] = {1, 3};
  const int64_t count = 2;
  size_t length;
  temper_tensor *texts, *sequence, *item, *optional;
  WORKS(temper_tensor_from_strings(&count, 1, strings, lengths, 2, &texts));
  WORKS(temper_tensor_from_items(TEMPER_STRING, &texts, 1, &sequence));
  temper_tensor_release(texts);
  REQUIRE(temper_tensor_kind(sequence) == TEMPER_SEQUENCE && temper_tensor_count(sequence) == 1);
  FAILS(temper_tensor_item(sequence, 1, &item), TEMPER_INVALID_ARGUMENT, "no item 1");
  WORKS(temper_tensor_item(sequence, 0, &item));
  REQUIRE(memcmp(temper_tensor_string(item, 1, &length), "b\0c", 3) == 0 && length == 3);
  REQUIRE(temper_tensor_string(item, 2, &length) == NULL && temper_tensor_data(item) == NULL);
  WORKS(temper_tensor_empty_optional(TEMPER_BOOL, TEMPER_OPTIONAL_TENSOR, &optional));
  REQUIRE(temper_tensor_type(optional) == TEMPER_BOOL && temper_tensor_count(optional) == 0);
  temper_tensor_release(optional);
  temper_tensor_release(sequence);
  temper_tensor_release(item);
}

static void test_a_state_goes_from_run_to_run(void) {
  temper_session* session = open_session("decoder.onnxtxt", 1);
  const char* name = "x";
  temper_tensor *x = floats(2), *y;
  temper_state *own, *other;
  temper_future* future;
  WORKS(temper_session_state(session, &own));
  WORKS(temper_session_new_state(session, &other));
  WORKS(temper_state_set(other, "past", x));
  WORKS(temper_session_submit(session, other, TEMPER_NO_TIMEOUT, &name, &x, 1, &future));
  WORKS(temper_future_get(future, &y, 1));
  REQUIRE(take_first(y) == 6);
  WORKS(temper_session_run(session, NULL, TEMPER_NO_TIMEOUT, &name, &x, 1, &y, 1));
  REQUIRE(take_first(y) == 3);
  WORKS(temper_state_get(own, "past", &y));
  REQUIRE(temper_tensor_count(y) == 2 && take_first(y) == 1);
  WORKS(temper_state_reset(own));
  WORKS(temper_state_get(own, "past", &y));
  REQUIRE(y == NULL);
  temper_session_release(session);
  temper_future_release(future);
  temper_state_release(own);
  temper_state_release(other);
  temper_tensor_release(x);
}

static void store_code(void* code, const temper_error* error) {
  *(int*)code = temper_error_code(error);
}

static void test_a_future_times_out_and_is_cancelled(void) {
  temper_session* session = open_session("loop.onnxtxt", 0);
  const char* names[] = {"go", "x"};
  const char go = 2;
  int code = -1;
  temper_tensor* inputs[2];
  temper_future* future;
  WORKS(temper_tensor_borrow(TEMPER_BOOL, NULL, 0, &go, 1, NULL, NULL, &inputs[0]));
  inputs[1] = floats(1);
  WORKS(temper_session_submit(session, NULL, TEMPER_NO_TIMEOUT, names, inputs, 2, &future));
  temper_tensor_release(inputs[0]);
  temper_tensor_release(inputs[1]);
  temper_session_release(session);
  WORKS(temper_future_on_ready(future, store_code, &code));
  FAILS(temper_future_wait(future, 0.01), TEMPER_DEADLINE_EXCEEDED, "unfinished");
  REQUIRE(!temper_future_ready(future));
  temper_future_cancel(future);
  FAILS(temper_future_wait(future, TEMPER_NO_TIMEOUT), TEMPER_CANCELLED, "");
  temper_future_release(future); /* This joins the thread that calls back. */
  REQUIRE(code == TEMPER_CANCELLED);
}

int main(void) {
  REQUIRE(strchr(temper_version(), '.') != NULL);
  test_a_borrowed_input_is_read_in_place_and_released_once();
  test_errors_say_what_is_wrong();
  test_strings_sequences_and_optionals();
  test_a_state_goes_from_run_to_run();
  test_a_future_times_out_and_is_cancelled();
  puts("passed");
  return 0;
}
