#include "sanitizers/reports/stack_frame.h"

#include <gtest/gtest.h>

namespace temper {
namespace {

TEST(StackFrames, NamesAFunctionWhosePathHasSpaces) {
  for (const char* const line : {"#0 Queue::Stop(int) /my own (2)/queue.cc:3",
                                 "#0 Queue::Stop(int) /my own/queue.cc:3:9 (/my own/a+0x1)"})
    EXPECT_EQ(StackFrame::Parse(line).value().ToString(), "Stop (queue.cc)") << line;
}

}  // namespace
}  // namespace temper
