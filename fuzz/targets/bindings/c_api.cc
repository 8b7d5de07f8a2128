// Fuzzes the C API: handles that are used and released in any order, on several threads and in
// callbacks, while malloc fails.
#include <atomic>
#include <cstring>
#include <limits>
#include <mutex>
#include <numeric>
#include <thread>

#include "bindings/c/temper.h"

#include "fuzz/targets/bindings/step_target.h"
#include "runtime/onnx/model.h"

namespace temper {
namespace {

// The calls of malloc that are to fail. The program is linked with --wrap=malloc, so this reaches
// the library's operator new, which all C++ code in the process uses.
struct HeapFault {
  std::atomic<bool> is_armed = false;
  std::atomic<int> countdown = 0;  // Calls fail from the one at which this is 0.
  std::atomic<int> failures = 0;   // This many of them.
  std::atomic<size_t> least_bytes = 0;

  bool Strikes(size_t bytes) {
    return is_armed && bytes >= least_bytes && countdown-- <= 0 && failures-- > 0;
  }
};
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): there is one heap.
constinit HeapFault heap_fault;

// Each model but the last doubles x. The last joins its strings to themselves.
enum ModelIndex : uint8_t { kAdd, kProduct, kBranches, kDecoder, kStrings };

const std::string& ModelBytes(int index) {
  static const std::vector<std::string> models = [] {
    std::vector<std::string> serialized;
    for (const char* const graph :
         {"(float[N,2] x) => (float[N,2] y) { y = Add (x, x) }",
          "(float[N,2] x) => (y) <float[2,2] w = {2, 0, 0, 2}> { y = MatMul (x, w) }",
          "(float[N,2] x) => (y) { a = Abs (x) b = Relu (x) y = Add (a, b) }",
          R"((float[N,2] x, float[P,2] past) => (y, float[Q,2] present)
             { y = Add (x, x) present = Concat <axis = 0> (past, x) })",
          "(string[N] x) => (string[N] y) { y = StringConcat (x, x) }"}) {
      const std::string text =
          absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 21]> g )", graph);
      serialized.push_back(SerializeModel(ParseModelText(text).value()).value());
    }
    return serialized;
  }();
  return models[index];
}

void Require(bool condition, std::string_view what, std::string_view details = "") {
  heap_fault.is_armed = heap_fault.is_armed && condition;
  if (!condition) Fail({absl::StrCat("c-api: ", what), std::string(details)});
}

template <typename T>
using Handle = std::shared_ptr<T>;

// A shared handle. The last thread that lets go of it releases it.
template <typename T>
class Slot {
 public:
  Handle<T> Get() const {
    const std::scoped_lock lock(mutex_);
    return handle_;
  }
  Handle<T> Set(Handle<T> handle) {
    Handle<T> replaced = handle;  // It is released without the lock.
    const std::scoped_lock lock(mutex_);
    handle_.swap(replaced);
    return handle;
  }

 private:
  mutable std::mutex mutex_;
  Handle<T> handle_;
};

// The objects of one input, and its actions. Each takes a step's first two numbers: `a` chooses the
// objects, and `b` the variant.
class World {
 public:
  World() = default;
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() {
    for (std::thread& thread : threads_) thread.join();
    while (callbacks_due_ > 0) std::this_thread::yield();
    // Whatever has failed, a session that is still open must work now.
    had_fault_ = false;
    for (int slot = 0; slot < kSlots; ++slot) {
      if (slots_[slot].session.Get() != nullptr) Run(slot, 0);
    }
    for (int index = 0; index < kSlots * kKinds; ++index) Release(index / kKinds, index);
    // A runtime that a callback has dropped ends its threads by itself, a little later.
    while (loans_ > 0) std::this_thread::yield();
  }

  using Action = void (World::*)(int a, int b);
  struct Work {
    World* world;
    Action action;
    int a, b;
    void operator()() const { (world->*action)(a, b); }
  };

  void NewSession(int a, int b) { Own(a).session.Set(MakeSession(a, b % kStrings)); }

  void Run(int a, int b) {
    const Handle<temper_session> session = TheSession(a, b);
    const Handle<temper_tensor> input = MakeInput(b);
    if (session == nullptr || input == nullptr) return;
    if (auto y = RunOn(session.get(), input.get(), b % 7 == 6 ? 0 : TEMPER_NO_TIMEOUT))
      CheckDoubled(Own(a).output.Set(std::move(y)).get());
  }

  void Submit(int a, int b) { Own(a).future.Set(MakeFuture(a, b)); }

  void Wait(int a, int b) {
    const Handle<temper_future> future = TheFuture(a, b);
    if (future == nullptr || !Succeeded(temper_future_wait(future.get(), b % 2 - 1))) return;
    Require(temper_future_ready(future.get()) == 1, "a future is not ready after its wait");
    if (auto y = Make(temper_tensor_release,
                      [&](temper_tensor** out) { return temper_future_get(future.get(), out, 1); }))
      CheckDoubled(Own(a).output.Set(std::move(y)).get());
  }

  void Cancel(int a, int b) { temper_future_cancel(TheFuture(a, b).get()); }

  void Read(int a, int /*b*/) {
    if (const Handle<temper_tensor> output = Own(a).output.Get()) CheckDoubled(output.get());
  }

  void Close(int a, int b) {
    if (b % 2 == 0) temper_session_close(Own(a).session.Get().get());
    if (b % 2 == 1) temper_runtime_close(Own(a).runtime.Get().get());
  }

  void Release(int a, int b) {
    if (b % kKinds == 0) Own(a).runtime.Set(nullptr);
    if (b % kKinds == 1) Own(a).session.Set(nullptr);
    if (b % kKinds == 2) Own(a).future.Set(nullptr);
    if (b % kKinds == 3) Own(a).output.Set(nullptr);
    if (b % kKinds == 4) Own(a).state.Set(nullptr);
  }

  void UseState(int a, int b) {
    Handle<temper_state> state = Own(a).state.Get();
    if (const auto session = state == nullptr ? MakeSession(a, kDecoder) : nullptr) {
      state = Own(a).state.Set(Make(temper_state_release, [&](temper_state** out) {
        return (b % 2 == 0 ? temper_session_state : temper_session_new_state)(session.get(), out);
      }));
      Own(a).session.Set(session);
    }
    const Handle<temper_tensor> value = MakeInput(b);
    if (state == nullptr || value == nullptr) return;
    Succeeded(b % 3 == 0 ? temper_state_reset(state.get())
                         : temper_state_set(state.get(), "past", value.get()));
    temper_tensor* past = nullptr;
    if (Succeeded(temper_state_get(state.get(), "past", &past)) && past != nullptr)
      Require(temper_tensor_dims(past)[1] == 2, "a state has a wrong shape");
    temper_tensor_release(past);
  }

  // A state that no other step can reach must grow with exactly the runs that succeed.
  void RunWithOwnState(int a, int b) {
    const Handle<temper_session> session = MakeSession(a, kDecoder);
    const Handle<temper_tensor> input = MakeInput(b);
    if (session == nullptr || input == nullptr) return;
    const Handle<temper_state> state = Make(temper_state_release, [&](temper_state** out) {
      return temper_session_state(session.get(), out);
    });
    int64_t rows = 0;
    for (int turn = 0; turn < 3 && state != nullptr; ++turn) {
      if ((b >> turn & 1) != 0) {
        RunBadly(session.get(), input.get(), a + turn);
      } else if (RunOn(session.get(), input.get(), a % 8 == turn ? 0 : TEMPER_NO_TIMEOUT)) {
        rows += temper_tensor_dims(input.get())[0];
      }
      temper_tensor* past = nullptr;
      if (Succeeded(temper_state_get(state.get(), "past", &past))) {
        Require((past == nullptr ? 0 : temper_tensor_dims(past)[0]) == rows,
                "a state has not followed the runs that succeeded");
      }
      temper_tensor_release(past);
    }
  }

  // Many strings need blocks that are too large for the library's reserve.
  void JoinStrings(int a, int b) {
    const int64_t count = b % 16 == 15 ? 70'000 : b % 4;
    static const std::vector<const char*> strings(70'000, "a\0b");
    static const std::vector<size_t> lengths(strings.size(), 3);
    const Handle<temper_session> session = MakeSession(a, kStrings);
    const Handle<temper_tensor> x = Make(temper_tensor_release, [&](temper_tensor** out) {
      return temper_tensor_from_strings(&count, 1, strings.data(), lengths.data(), count, out);
    });
    if (session == nullptr || x == nullptr) return;
    const Handle<temper_tensor> y = RunOn(session.get(), x.get(), TEMPER_NO_TIMEOUT);
    if (y == nullptr) return;
    size_t length = 0;
    const char* const last = temper_tensor_string(y.get(), count - 1, &length);
    Require(std::string_view(last, length) == std::string_view("a\0ba\0b", count > 0 ? 6 : 0),
            "a string is wrong");
  }

  void PassThroughSequence(int a, int /*b*/) {
    const Handle<temper_tensor> output = Own(a).output.Get();
    const std::array items = {output.get(), output.get()};
    if (output == nullptr) return;
    const Handle<temper_tensor> sequence = Make(temper_tensor_release, [&](temper_tensor** out) {
      return temper_tensor_from_items(TEMPER_FLOAT, items.data(), items.size(), out);
    });
    if (sequence == nullptr) return;
    Own(a).output.Set(Make(temper_tensor_release, [&](temper_tensor** out) {
      return temper_tensor_item(sequence.get(), 1, out);
    }));
  }

  void Misuse(int a, int b) {
    if (b % 8 < kBadRuns) return RunBadly(TheSession(a, b).get(), MakeInput(b).get(), b % 8);
    const std::array<int64_t, 2> dims = {b % 8 == 5 ? -1 : INT64_MAX, 2};
    temper_tensor* tensor = nullptr;
    temper_model* model = nullptr;
    temper_error* const error =
        b % 8 < 7 ? temper_tensor_copy(b / 8, dims.data(), dims.size(), &b, sizeof b, &tensor)
                  : temper_model_parse(ModelBytes(kAdd).data(), 5 + b / 8, &model);
    RequireRefusal(error, tensor == nullptr && model == nullptr);
  }

  // ---- The places. Each takes a step's third number.

  void Here(Work work, int /*number*/) { work(); }

  void OnThread(Work work, int number) {
    if (number % 2 == 0) return std::thread(work).join();
    threads_.emplace_back(work);
  }

  void InCallback(Work work, int number) {
    const Handle<temper_future> future = TheFuture(work.a, number);
    if (future == nullptr) return;
    // ASan reports a second call, and the destructor waits for a missing one.
    const auto callback = [](void* context, const temper_error* error) {
      const std::unique_ptr<Work> own(static_cast<Work*>(context));
      own->world->CheckExcused(error);
      (*own)();
      --own->world->callbacks_due_;
    };
    ++callbacks_due_;
    auto* const context = new Work(work);
    if (Succeeded(temper_future_on_ready(future.get(), callback, context))) return;
    delete context;
    --callbacks_due_;
  }

  void WithOneFailure(Work work, int number) { WithFault(work, Scaled(number), 1, 0); }
  void WithExhaustedHeap(Work work, int number) { WithFault(work, Scaled(number), kAlways, 0); }
  void WithoutLargeBlocks(Work work, int number) {
    WithFault(work, number % 8, kAlways, (1 << 20) + 1);
  }

 private:
  static constexpr int kSlots = 2;
  static constexpr int kKinds = 5;
  static constexpr int kBadRuns = 5;
  static constexpr int kAlways = std::numeric_limits<int>::max();

  struct Slots {
    Slot<temper_runtime> runtime;
    Slot<temper_session> session;
    Slot<temper_future> future;
    Slot<temper_tensor> output;
    Slot<temper_state> state;
  };

  Slots& Own(int a) { return slots_[a % kSlots]; }

  // A run allocates dozens of times, and loading and compiling hundreds.
  static int Scaled(int number) { return number < 128 ? number : 128 + (number - 128) * 7; }

  void WithFault(Work work, int countdown, int failures, size_t least_bytes) {
    had_fault_ = true;
    heap_fault.countdown = countdown;
    heap_fault.failures = failures;
    heap_fault.least_bytes = least_bytes;
    heap_fault.is_armed = true;
    work();
    heap_fault.is_armed = false;
  }

  // Only what other steps and faults can cause may go wrong.
  void CheckExcused(const temper_error* error) const {
    const int code = temper_error_code(error);
    const std::string_view reason = temper_error_reason(error);
    Require(code == TEMPER_OK || code == TEMPER_CANCELLED || code == TEMPER_DEADLINE_EXCEEDED ||
                (code == TEMPER_RESOURCE_EXHAUSTED && had_fault_) || reason == "closed" ||
                reason == "state_in_use" || reason == "wait_in_task",
            absl::StrCat("an unexpected error with the code ", code), temper_error_message(error));
  }

  bool Succeeded(temper_error* error) const {
    CheckExcused(error);
    const bool succeeded = error == nullptr;
    temper_error_release(error);
    return succeeded;
  }

  void RequireRefusal(temper_error* error, bool has_made_nothing) const {
    Require(error != nullptr && has_made_nothing, "a mistake was accepted");
    if (temper_error_code(error) == TEMPER_INVALID_ARGUMENT) return temper_error_release(error);
    Succeeded(error);
  }

  // Runs with a wrong name, a null input, or a wrong number of inputs or outputs.
  void RunBadly(temper_session* session, temper_tensor* input, int variant) const {
    const int mistake = variant % kBadRuns;
    const std::array<const char*, 2> names = {mistake == 0 ? "z" : "x", "x"};
    const std::array inputs = {mistake == 1 ? nullptr : input, input};
    const size_t input_count = std::array{1, 1, 0, 2, 1}[mistake];
    std::array<temper_tensor*, 2> made = {};
    temper_error* const error =
        temper_session_run(session, nullptr, TEMPER_NO_TIMEOUT, names.data(), inputs.data(),
                           input_count, made.data(), mistake == 4 ? 2 : 1);
    RequireRefusal(error, made[0] == nullptr);
  }

  // Returns null if the call fails.
  template <typename T, typename Call>
  Handle<T> Make(void (*release)(T*), const Call& call) const {
    T* made = reinterpret_cast<T*>(alignof(std::max_align_t));  // NOLINT(performance-no-int-to-ptr)
    const bool succeeded = Succeeded(call(&made));
    Require(succeeded == (made != nullptr), "a call's error and its handle disagree");
    return succeeded ? Handle<T>(made, release) : nullptr;
  }

  Handle<temper_session> MakeSession(int a, int index) {
    Handle<temper_runtime> runtime = Own(a).runtime.Get();
    if (runtime == nullptr) {
      runtime = Own(a).runtime.Set(Make(temper_runtime_release, [&](temper_runtime** out) {
        return temper_runtime_create("cpu", 1 + index % 2, size_t{1} << 28, out);
      }));
    }
    const Handle<temper_model> model = Make(temper_model_release, [&](temper_model** out) {
      return temper_model_parse(ModelBytes(index).data(), ModelBytes(index).size(), out);
    });
    if (runtime == nullptr || model == nullptr) return nullptr;
    if (index == kDecoder && !Succeeded(temper_model_keep_past(model.get()))) return nullptr;
    return Make(temper_session_release, [&](temper_session** out) {
      return temper_session_create(runtime.get(), model.get(), out);
    });
  }

  Handle<temper_session> TheSession(int a, int b) {
    const Handle<temper_session> session = Own(a).session.Get();
    return session != nullptr ? session : Own(a).session.Set(MakeSession(a, b % kStrings));
  }

  // Returns the numbers from 0 on, as a copy or as a loan whose end frees them.
  Handle<temper_tensor> MakeInput(int b) {
    struct Loan {
      std::vector<float> elements;
      std::atomic<int>& loans;
    };
    const std::array<int64_t, 2> dims = {std::array{1, 0, 3, 40, 9000}[b % 5], 2};
    auto loan = std::make_unique<Loan>(std::vector<float>(dims[0] * 2), loans_);
    std::iota(loan->elements.begin(), loan->elements.end(), 0.0F);
    const std::span bytes = std::as_bytes(std::span(loan->elements));
    return Make(temper_tensor_release, [&](temper_tensor** out) {
      if (b % 3 == 0)
        return temper_tensor_copy(TEMPER_FLOAT, dims.data(), 2, bytes.data(), bytes.size(), out);
      ++loans_;
      const auto end = [](void* context) {
        --std::unique_ptr<Loan>(static_cast<Loan*>(context))->loans;
      };
      return temper_tensor_borrow(TEMPER_FLOAT, dims.data(), 2, bytes.data(), bytes.size(), end,
                                  loan.release(), out);
    });
  }

  Handle<temper_tensor> RunOn(temper_session* session, temper_tensor* input, double timeout) const {
    return Make(temper_tensor_release, [&](temper_tensor** out) {
      return temper_session_run(session, nullptr, timeout, &kInputName, &input, 1, out, 1);
    });
  }

  Handle<temper_future> MakeFuture(int a, int b) {
    const Handle<temper_session> session = TheSession(a, b);
    const Handle<temper_tensor> input = MakeInput(b);
    temper_tensor* const x = input.get();
    if (session == nullptr || x == nullptr) return nullptr;
    return Make(temper_future_release, [&](temper_future** out) {
      return temper_session_submit(session.get(), nullptr, TEMPER_NO_TIMEOUT, &kInputName, &x, 1,
                                   out);
    });
  }

  Handle<temper_future> TheFuture(int a, int b) {
    const Handle<temper_future> future = Own(a).future.Get();
    return future != nullptr ? future : Own(a).future.Set(MakeFuture(a, b));
  }

  static void CheckDoubled(const temper_tensor* y) {
    Require(temper_tensor_type(y) == TEMPER_FLOAT && temper_tensor_rank(y) == 2 &&
                temper_tensor_bytes(y) == temper_tensor_dims(y)[0] * 2 * sizeof(float),
            "an output has a wrong type");
    const std::span elements(static_cast<const float*>(temper_tensor_data(y)),
                             temper_tensor_count(y));
    size_t right = 0;
    while (right < elements.size() && elements[right] == static_cast<float>(2 * right)) ++right;
    Require(right == elements.size(), "an output has wrong elements");
  }

  static constexpr const char* kInputName = "x";

  std::atomic<bool> had_fault_ = false;
  std::atomic<int> callbacks_due_ = 0;
  std::atomic<int> loans_ = 0;
  std::array<Slots, kSlots> slots_;
  std::vector<std::thread> threads_;
};

constexpr auto kCPlaces =
    std::to_array<std::pair<std::string_view, void (World::*)(World::Work, int)>>(
        {{"main", &World::Here},
         {"thread", &World::OnThread},
         {"callback", &World::InCallback},
         {"one_failure", &World::WithOneFailure},
         {"exhausted_heap", &World::WithExhaustedHeap},
         {"no_large_blocks", &World::WithoutLargeBlocks}});

constexpr auto kCActions = std::to_array<std::pair<std::string_view, World::Action>>(
    {{"new_session", &World::NewSession},
     {"run", &World::Run},
     {"submit", &World::Submit},
     {"wait", &World::Wait},
     {"cancel", &World::Cancel},
     {"read", &World::Read},
     {"close", &World::Close},
     {"release", &World::Release},
     {"use_state", &World::UseState},
     {"run_with_own_state", &World::RunWithOwnState},
     {"join_strings", &World::JoinStrings},
     {"pass_through_sequence", &World::PassThroughSequence},
     {"misuse", &World::Misuse}});

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" void* __real_malloc(size_t bytes);
extern "C" void* __wrap_malloc(size_t bytes) {
  return heap_fault.Strikes(bytes) ? nullptr : __real_malloc(bytes);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

const Vocabulary& TargetVocabulary() {
  static const Vocabulary words = [] {
    Vocabulary listed;
    for (const auto& place : kCPlaces) listed.places.emplace_back(place.first);
    for (const auto& action : kCActions) listed.actions.emplace_back(action.first);
    return listed;
  }();
  return words;
}

// What the target itself needs of the heap in large blocks is made before any fault.
void SetUpTarget(std::span<char* const> /*arguments*/) { World().JoinStrings(0, 0); }

void TakeSteps(std::span<const BindingStep> steps) {
  World world;
  for (const auto& [place, action, numbers] : steps) {
    (world.*kCPlaces[place].second)({&world, kCActions[action].second, numbers[0], numbers[1]},
                                    numbers[2]);
  }
}

}  // namespace temper
