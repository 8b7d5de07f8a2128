#pragma once

// The C library's own operator new, which goes on when malloc fails.
//
// Neither the engine's bookkeeping nor a destructor can survive an exception, and neither can much
// of protobuf and Abseil. So if malloc fails, small blocks come from a static reserve. Only large
// ones throw std::bad_alloc; those belong to work, which can fail. The library starts no call and
// no kernel while HeapIsExhausted, so that what has begun can end within the reserve.
//
// oneDNN takes its objects from posix_memalign, and crashes if that fails. So the installed
// library's copy of oneDNN uses the reserve too.
namespace temper {

// Returns whether malloc has failed, and still does. Any thread may call this.
bool HeapIsExhausted();

}  // namespace temper
