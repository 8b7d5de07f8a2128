/* Uses the installed library while the heap is exhausted, and again afterwards.
 *
 *   heap_test once|onwards   the Nth call of malloc or posix_memalign fails, or all from then on
 *   heap_test address_space  the real malloc fails, under a limit on the address space
 *
 * It prints how many trials it made, and how many of them ended in an error. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <temper.h>

extern void* __libc_malloc(size_t bytes);
extern void* __libc_memalign(size_t alignment, size_t bytes);

static long calls, first_failure = -1, last_failure = -1;

static int fails(void) {
  const long call = __atomic_fetch_add(&calls, 1, __ATOMIC_SEQ_CST);
  if (call < first_failure || call > last_failure) return 0;
  errno = ENOMEM;
  return 1;
}

void* malloc(size_t bytes) { return fails() ? NULL : __libc_malloc(bytes); }

int posix_memalign(void** data, size_t alignment, size_t bytes) {
  *data = fails() ? NULL : __libc_memalign(alignment, bytes);
  return *data != NULL ? 0 : ENOMEM;
}

/* Loads, compiles and runs a model, at once and through a future. Returns the first error. */
static temper_error* use_temper(void) {
  static const float values[] = {1, 2};
  const int64_t count = 2;
  const char* name = "x";
  temper_runtime* runtime = NULL;
  temper_model* model = NULL;
  temper_session* session = NULL;
  temper_future* future = NULL;
  temper_tensor *x = NULL, *y = NULL, *z = NULL;
  temper_error* error = temper_runtime_create("cpu", 2, 1 << 24, &runtime);
  if (!error) error = temper_model_load("heap.onnxtxt", &model);
  if (!error) error = temper_model_keep_past(model);
  if (!error) error = temper_session_create(runtime, model, &session);
  if (!error) error = temper_tensor_copy(TEMPER_FLOAT, &count, 1, values, sizeof values, &x);
  if (!error) error = temper_session_run(session, NULL, TEMPER_NO_TIMEOUT, &name, &x, 1, &y, 1);
  if (!error)
    error = temper_session_submit(session, NULL, TEMPER_NO_TIMEOUT, &name, &x, 1, &future);
  if (!error) error = temper_future_get(future, &z, 1);
  if (!error && *(const float*)temper_tensor_data(z) != 6) exit(1);
  temper_runtime_release(runtime);
  temper_model_release(model);
  temper_session_release(session);
  temper_future_release(future);
  temper_tensor_release(x);
  temper_tensor_release(y);
  temper_tensor_release(z);
  return error;
}

/* Takes all that malloc gives under a limit, but for about `spare` bytes. Returns a list. */
static void** fill_address_space(size_t spare) {
  const struct rlimit limit = {1L << 30, RLIM_INFINITY};
  void** blocks = NULL;
  void* volatile spared = malloc(spare);
  setrlimit(RLIMIT_AS, &limit);
  for (size_t bytes = 1 << 26; bytes >= sizeof(void*); bytes /= 2) {
    for (void** block; (block = malloc(bytes)) != NULL; blocks = block) *block = blocks;
  }
  free(spared);
  return blocks;
}

int main(int argc, char** argv) {
  const int is_real = argc > 1 && strcmp(argv[1], "address_space") == 0;
  const int is_once = argc > 1 && strcmp(argv[1], "once") == 0;
  long trials = 0, errors = 0;
  for (int has_struck = 1; has_struck; ++trials) {
    void** blocks = is_real ? fill_address_space(trials * trials * 16) : NULL;
    calls = 0;
    first_failure = trials;
    last_failure = is_real ? -1 : is_once ? trials : 1L << 60;
    temper_error* error = use_temper();
    has_struck = is_real ? trials < 100 : calls > trials;
    last_failure = -1;
    while (blocks != NULL) {
      void** next = *blocks;
      free(blocks);
      blocks = next;
    }
    errors += error != NULL;
    if (temper_error_code(error) == TEMPER_RESOURCE_EXHAUSTED) {
      temper_error_release(error);
      error = NULL;
    }
    if (error != NULL || (error = use_temper()) != NULL) {
      fprintf(stderr, "trial %ld: %s\n", trials, temper_error_message(error));
      return 1;
    }
  }
  printf("%ld %ld\n", trials, errors);
  return 0;
}
