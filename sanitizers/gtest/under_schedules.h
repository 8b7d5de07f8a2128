#pragma once

#include <memory>

#include "absl/functional/function_ref.h"

#include "runtime/base/threading.h"

namespace temper {

// Runs a GoogleTest body under `count` controlled schedules, and stops at the first that fails, by
// an assertion, a deadlock, a sanitizer or a crash. It then prints the command that replays that
// one, with its trace: TEMPER_SCHEDULE=N in the environment selects it.
//
//   TEST(Server, ClosesCleanly) {
//     UnderSchedules(200, [](const std::shared_ptr<Threading>& threading) {
//       auto runtime = Runtime::Create(BuiltinRegistry(), {.threads = 2, .threading = threading});
//       auto client = threading->Spawn("client", [&] { ... });
//     });
//   }
//
// The body starts its threads, and makes its locks, through `threading`. It leaves none behind.
void UnderSchedules(int count, absl::FunctionRef<void(const std::shared_ptr<Threading>&)> body);

}  // namespace temper
