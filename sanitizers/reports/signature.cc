#include "sanitizers/reports/signature.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace temper {
namespace {

using Owner = StackFrame::Owner;

// Returns the top `count` distinct frames in product code or, if there are none, in the harness.
std::string TopFrames(const Stack& stack, size_t count) {
  for (const Owner owner : {Owner::kProduct, Owner::kHarness}) {
    std::vector<std::string> names;
    for (const StackFrame& frame : stack.frames) {
      if (frame.owner == owner && names.size() < count &&
          std::ranges::count(names, frame.ToString()) == 0)
        names.push_back(frame.ToString());
    }
    if (!names.empty()) return absl::StrJoin(names, " < ");
  }
  return "";
}

// Names the place that freed a block. That is the cause of a use after free, since any later use
// would fail. One destructor frees many blocks through other destructors, so the place is the first
// frame outside that chain.
std::string WhoFreed(const Stack& stack) {
  std::string place;
  for (const StackFrame& frame : stack.frames) {
    if (frame.owner == Owner::kHarness) break;
    if (frame.owner != Owner::kProduct) continue;
    place = frame.ToString();
    if (!frame.function.starts_with('~')) break;
  }
  if (place.empty()) place = TopFrames(stack, 1);
  return place.empty() ? "" : "freed by " + place;
}

// Whether a shared_ptr freed the block. Which owner releases it last is a matter of chance, so the
// place of allocation makes a more stable signature.
bool IsByLastOwner(const Stack& freeing) {
  for (const StackFrame& frame : freeing.frames) {
    if (frame.file == "shared_ptr_base.h") return true;
    if (frame.owner != Owner::kLibrary) break;
  }
  return false;
}

std::string PlaceOfFreedBlock(const ReportParts& report, const Stack& freeing) {
  const auto making = std::ranges::find(report.stacks, "previously allocated by", &Stack::heading);
  const std::string maker = making == report.stacks.end() ? "" : TopFrames(*making, 1);
  return IsByLastOwner(freeing) && !maker.empty() ? "made by " + maker : WhoFreed(freeing);
}

// Names the place of an access, skipping the helpers that touch a buffer on their caller's behalf.
std::string WhoAccessed(Stack stack) {
  std::erase_if(stack.frames, [](const StackFrame& frame) {
    return frame.file == "vendor_scope.cc" || frame.file == "convert.cc";
  });
  return TopFrames(stack, 1);
}

bool FaultsInOwnCode(const Stack& stack) {
  const auto first = std::ranges::find_if(
      stack.frames, [](const StackFrame& frame) { return frame.owner != Owner::kLibrary; });
  return first != stack.frames.end() && first->owner == Owner::kProduct;
}

std::string PlaceOf(const ReportParts& report) {
  if (report.stacks.empty()) return report.condition;
  const Stack& first = report.stacks[0];
  if (!report.condition.empty()) return absl::StrCat(report.condition, " in ", TopFrames(first, 1));
  for (const Stack& stack : report.stacks) {
    if (stack.heading == "freed by thread" && !WhoFreed(stack).empty())
      return PlaceOfFreedBlock(report, stack);
    if (stack.heading == "Previous " && report.kind == "data-race")
      return absl::StrJoin(std::set{WhoAccessed(first), WhoAccessed(stack)}, " and ");
  }
  return TopFrames(first, 2);
}

}  // namespace

std::string SignatureOf(const ReportParts& report) {
  if (!report.stated.empty()) {
    // A memory fault is named after its operator and kernel only in JIT code, which has no stack. A
    // fault in Temper's own code is named after its frames, since several kernels may share the
    // code.
    const bool names_a_kernel =
        report.stated.starts_with("memory-fault: ") && report.stated.ends_with(')');
    if (!names_a_kernel || report.stacks.empty() || !FaultsInOwnCode(report.stacks[0]))
      return report.stated;
    return absl::StrCat(report.kind.empty() ? "memory-fault" : report.kind, ": ",
                        TopFrames(report.stacks[0], 2));
  }
  // Where the time or the memory ran out is a matter of chance.
  const std::string place =
      report.kind == "timeout" || report.kind == "out-of-memory" ? "" : PlaceOf(report);
  return place.empty() ? report.kind : absl::StrCat(report.kind, ": ", place);
}

}  // namespace temper
