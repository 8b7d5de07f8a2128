#include "sanitizers/crash/crash_message.h"

#include <sanitizer/common_interface_defs.h>

#include <atomic>
#include <csignal>
#include <utility>

#include "sanitizers/config/ignored_by_tsan.h"

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): the hooks take no argument.
std::atomic<const CrashMessage*> active_message = nullptr;

void OnDeath() {
  const IgnoredByTsan ignored_by_tsan;
  if (const CrashMessage* const message = active_message.exchange(nullptr)) message->WriteNow();
}

// The sanitizers' libraries handle fatal signals themselves.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
    defined(TEMPER_FAST_BUILD)
void SetCrashHooks(bool on) { __sanitizer_set_death_callback(on ? OnDeath : nullptr); }
#else
void OnFatalSignal(int signal) {
  OnDeath();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void SetCrashHooks(bool on) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    std::signal(signal, on ? OnFatalSignal : SIG_DFL);
}
#endif

}  // namespace

CrashMessage::CrashMessage(std::FILE* stream, std::string text)
    : stream_(stream), text_(std::move(text)) {
  active_message = this;
  SetCrashHooks(true);
}

CrashMessage::~CrashMessage() {
  SetCrashHooks(false);
  active_message = nullptr;
}

void CrashMessage::WriteNow() const {
  std::fputs(text_.c_str(), stream_);
  std::fflush(stream_);
}

}  // namespace temper
