#pragma once

namespace temper {

// The body of `temper_replay --serve`, whose client is `ReplayClient`.
//
// Each line of standard input is a request: a command line of temper_replay, with tabs between the
// arguments. The server runs it in a fork, and then sends `protocol::RequestEnded`. The forks share
// the loaded libraries, ONNX's schemas and the symbolizer, whose start-up would take most of a
// small case's time. They do not look for heap leaks. Returns the exit status when the input ends.
int ServeReplays();

}  // namespace temper
