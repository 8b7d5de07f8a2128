/* Temper's C API. It needs C99 or C++, and no other header or flag of Temper's.
 *
 *   temper_runtime* runtime;
 *   temper_model* model;
 *   temper_session* session;
 *   temper_tensor *image, *scores;
 *   const int64_t dims[] = {1, 3, 224, 224};
 *   const char* name = "image";
 *   check(temper_runtime_create("cpu", 0, 0, &runtime));
 *   check(temper_model_load("resnet50.onnx", &model));
 *   check(temper_session_create(runtime, model, &session));
 *   check(temper_tensor_copy(TEMPER_FLOAT, dims, 4, pixels, sizeof pixels, &image));
 *   check(temper_session_run(session, NULL, TEMPER_NO_TIMEOUT, &name, &image, 1, &scores, 1));
 *   const float* values = temper_tensor_data(scores);
 *
 * Errors. A function that can fail returns NULL for success, or else an error that the caller
 * releases. It then sets the handles that it would have returned to NULL. No function throws. If
 * the heap is exhausted, calls fail with TEMPER_RESOURCE_EXHAUSTED, and work again once there is
 * memory. A NULL argument is TEMPER_INVALID_ARGUMENT, unless a comment gives it a meaning. A
 * function that cannot fail takes a NULL handle for an empty object.
 *
 * Ownership. The caller releases each handle that a function returns, once, in any order and on any
 * thread. A handle keeps alive whatever it needs. A pointer to const that a function returns is
 * valid until its handle is released.
 *
 * Threads. Any number of threads may use a handle at once, unless a comment says otherwise. Do not
 * cancel a thread while it is inside Temper. */
#ifndef TEMPER_H_
#define TEMPER_H_

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(readability-identifier-naming,modernize-use-using,performance-enum-size): C. */
#ifdef __cplusplus
extern "C" {
#endif

typedef struct temper_error temper_error;
typedef struct temper_tensor temper_tensor;
typedef struct temper_runtime temper_runtime;
typedef struct temper_model temper_model;
typedef struct temper_session temper_session;
typedef struct temper_port temper_port;
typedef struct temper_state temper_state;
typedef struct temper_future temper_future;

/* Timeouts are in seconds. Any negative one means that there is none. */
#define TEMPER_NO_TIMEOUT (-1.0)

/* Returns a text such as "0.1.0". */
const char* temper_version(void);

/* ---- Errors */

/* The codes of errors. Their numbers are those of Abseil and gRPC. */
enum {
  TEMPER_OK = 0,
  TEMPER_CANCELLED = 1,
  TEMPER_INVALID_ARGUMENT = 3,
  TEMPER_DEADLINE_EXCEEDED = 4,
  TEMPER_RESOURCE_EXHAUSTED = 8,
  TEMPER_FAILED_PRECONDITION = 9,
  TEMPER_UNIMPLEMENTED = 12,
  TEMPER_INTERNAL = 13,
  TEMPER_UNAVAILABLE = 14
};

int temper_error_code(const temper_error* error);
/* The texts below are never NULL, and are empty where they do not apply. The message is for people,
 * and may change in any release. A reason is a word such as "closed" or "memory_limit". The last
 * two give the name and the operator of the node that failed. */
const char* temper_error_message(const temper_error* error);
const char* temper_error_reason(const temper_error* error);
const char* temper_error_node(const temper_error* error);
const char* temper_error_op(const temper_error* error);
void temper_error_release(temper_error* error);

/* ---- Tensors, which are dense and row-major. A handle may also hold a sequence or an optional. */

/* An element type is its number in ONNX's TensorProto.DataType. These are the common ones. An
 * element of fewer than eight bits takes the low bits of one byte. */
enum {
  TEMPER_FLOAT = 1,
  TEMPER_UINT8 = 2,
  TEMPER_INT8 = 3,
  TEMPER_UINT16 = 4,
  TEMPER_INT16 = 5,
  TEMPER_INT32 = 6,
  TEMPER_INT64 = 7,
  TEMPER_STRING = 8,
  TEMPER_BOOL = 9,
  TEMPER_FLOAT16 = 10,
  TEMPER_DOUBLE = 11,
  TEMPER_UINT32 = 12,
  TEMPER_UINT64 = 13,
  TEMPER_BFLOAT16 = 16
};

/* The kinds of value. An optional that has an element is that element itself, so only an empty one
 * has one of the last two kinds. */
enum {
  TEMPER_TENSOR = 0,
  TEMPER_SEQUENCE = 1,
  TEMPER_OPTIONAL_TENSOR = 2,
  TEMPER_OPTIONAL_SEQUENCE = 3
};

/* Makes a tensor with a copy of the `bytes` at `data`, which must be exactly what the type and the
 * shape need. Here and below, an array may be NULL if its length is 0. */
temper_error* temper_tensor_copy(int type, const int64_t* dims, size_t rank, const void* data,
                                 size_t bytes, temper_tensor** tensor);
/* Does the same without a copy, unless the elements are misaligned, have fewer than eight bits, or
 * are bools other than 0 and 1. Temper only reads them, and they must not change while a run uses
 * them. Unless it is NULL, `release(context)` is called exactly once, on any thread, when Temper no
 * longer needs them. That is so even if this function fails. */
temper_error* temper_tensor_borrow(int type, const int64_t* dims, size_t rank, const void* data,
                                   size_t bytes, void (*release)(void* context), void* context,
                                   temper_tensor** tensor);
/* Makes a tensor with copies of `count` strings, which may hold any bytes. */
temper_error* temper_tensor_from_strings(const int64_t* dims, size_t rank,
                                         const char* const* strings, const size_t* lengths,
                                         size_t count, temper_tensor** tensor);
/* Makes a sequence that shares the elements of `items`, which all have the element type `type`. */
temper_error* temper_tensor_from_items(int type, temper_tensor* const* items, size_t count,
                                       temper_tensor** sequence);
/* Makes an optional without an element. `kind` is one of the two optional kinds. */
temper_error* temper_tensor_empty_optional(int type, int kind, temper_tensor** optional);

int temper_tensor_kind(const temper_tensor* tensor);
int temper_tensor_type(const temper_tensor* tensor);
size_t temper_tensor_rank(const temper_tensor* tensor);
const int64_t* temper_tensor_dims(const temper_tensor* tensor);
/* Returns the number of a tensor's elements, or of a sequence's items. */
size_t temper_tensor_count(const temper_tensor* tensor);
/* These give NULL and 0 unless the value is a tensor of numbers or bools. */
const void* temper_tensor_data(const temper_tensor* tensor);
size_t temper_tensor_bytes(const temper_tensor* tensor);
/* Returns a string, which has no final NUL, and stores its length. Returns NULL if there is no such
 * string. */
const char* temper_tensor_string(const temper_tensor* tensor, size_t index, size_t* length);
/* Makes a handle of one item of a sequence. */
temper_error* temper_tensor_item(const temper_tensor* sequence, size_t index, temper_tensor** item);
void temper_tensor_release(temper_tensor* tensor);

/* ---- Runtimes, which have the threads and the memory that sessions share */

/* `device` is "cpu", "cuda", or "cuda:1" for the second GPU. Tensors lie on the host in any case.
 * With 0 `threads`, there is one for each available core. `memory_limit` bounds the bytes of
 * tensors and scratch memory, and 0 means most of what is free. */
temper_error* temper_runtime_create(const char* device, int threads, size_t memory_limit,
                                    temper_runtime** runtime);
/* Cancels the work in flight, waits for it and ends the threads. Later work fails with the reason
 * "closed". The same happens once the runtime and its sessions, states and futures are released. */
void temper_runtime_close(temper_runtime* runtime);
void temper_runtime_release(temper_runtime* runtime);

/* ---- Models */

/* Loads an .onnx file with its external data, or ONNX's text syntax from an .onnxtxt file. */
temper_error* temper_model_load(const char* path, temper_model** model);
/* Parses the contents of an .onnx file that has no external data. */
temper_error* temper_model_parse(const void* data, size_t bytes, temper_model** model);
/* Makes later sessions of the model feed `input` from the previous run's `output`. The two are then
 * a part of the state, and none of the session's inputs and outputs. No other thread may use the
 * model during this call or the next. */
temper_error* temper_model_keep_state(temper_model* model, const char* input, const char* output);
/* Does that for each pair that exporters name "past" and "present". Fails if there is none. */
temper_error* temper_model_keep_past(temper_model* model);
/* A session needs its model no longer, so release that to free the weights as they were loaded. */
void temper_model_release(temper_model* model);

/* ---- Sessions, which are compiled models */

temper_error* temper_session_create(temper_runtime* runtime, const temper_model* model,
                                    temper_session** session);

/* The inputs that every run must give, and the outputs. An index out of range gives NULL. */
size_t temper_session_input_count(const temper_session* session);
size_t temper_session_output_count(const temper_session* session);
const temper_port* temper_session_input(const temper_session* session, size_t index);
const temper_port* temper_session_output(const temper_session* session, size_t index);

/* What the model declares of an input or output. An open type is 0. An open rank or dimension is
 * -1, and so is an axis out of range. The name of a dimension is "" if it has none. */
const char* temper_port_name(const temper_port* port);
int temper_port_kind(const temper_port* port);
int temper_port_type(const temper_port* port);
int temper_port_rank(const temper_port* port);
int64_t temper_port_dim(const temper_port* port, size_t axis);
const char* temper_port_dim_name(const temper_port* port, size_t axis);

/* Runs the session on the named inputs, with the calling thread as one of the workers. It fills
 * `outputs` with new handles, so `output_count` must be that of the session. A NULL `state` selects
 * the session's own. Once `timeout` has passed, the run stops before its next kernel. A failed run
 * leaves the session usable, and the state unchanged. */
temper_error* temper_session_run(temper_session* session, temper_state* state, double timeout,
                                 const char* const* names, temper_tensor* const* inputs,
                                 size_t input_count, temper_tensor** outputs, size_t output_count);
/* Starts such a run, and returns at once. The run's errors come through the future. The handles of
 * the inputs may be released at once. */
temper_error* temper_session_submit(temper_session* session, temper_state* state, double timeout,
                                    const char* const* names, temper_tensor* const* inputs,
                                    size_t input_count, temper_future** future);
/* Cancels the session's runs without waiting for them, and refuses later ones. */
void temper_session_close(temper_session* session);
/* Does not cancel the session's runs. */
void temper_session_release(temper_session* session);

/* ---- State. While one call or run uses a state, others fail with the reason "state_in_use". */

/* These return the session's own state, and a further one for another sequence. They fail if the
 * model keeps no state. */
temper_error* temper_session_state(temper_session* session, temper_state** state);
temper_error* temper_session_new_state(temper_session* session, temper_state** state);
/* Returns a copy of what the next run gets as `input`, or NULL if that has no value yet. */
temper_error* temper_state_get(temper_state* state, const char* input, temper_tensor** value);
/* Gives the state a copy of `value`. */
temper_error* temper_state_set(temper_state* state, const char* input, const temper_tensor* value);
/* Takes away all values, so that the next run starts from zeros or from an empty past. */
temper_error* temper_state_reset(temper_state* state);
void temper_state_release(temper_state* state);

/* ---- Futures */

/* Returns 1 if the run has ended, and else 0. */
int temper_future_ready(const temper_future* future);
/* Waits for the run, and returns its error if it has failed. If it is unfinished after `timeout`,
 * the error is TEMPER_DEADLINE_EXCEEDED with no reason, and the run goes on. */
temper_error* temper_future_wait(temper_future* future, double timeout);
/* Waits without a timeout, and fills `outputs` as temper_session_run does. It may be called again.
 */
temper_error* temper_future_get(temper_future* future, temper_tensor** outputs,
                                size_t output_count);
/* Stops the run before its next kernel, unless it has ended. It does not wait. */
void temper_future_cancel(temper_future* future);
/* Unless this fails, `callback` is called exactly once: at once if the run has ended, and otherwise
 * on the thread that ends it. There it may call Temper, but a wait for unfinished work fails with
 * the reason "wait_in_task". `error` is NULL after a success, and is valid only during the call. */
temper_error* temper_future_on_ready(temper_future* future,
                                     void (*callback)(void* context, const temper_error* error),
                                     void* context);
/* Does not cancel the run, unless this was the last handle that kept the runtime open. */
void temper_future_release(temper_future* future);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(readability-identifier-naming,modernize-use-using,performance-enum-size) */

#endif /* TEMPER_H_ */
