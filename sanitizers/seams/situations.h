#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Tells the fuzzers what happened while a case ran, beyond what its text and its coverage show. A
// fuzzer keeps a case in which a situation is new, or is new beside some other feature of the case.
//
//   if (!queue.empty()) NoteSituation("a fork with a live queue");
//
// Any thread may call the `Note` functions. They take no lock, so they are no scheduling points and
// hide no race from TSan.
namespace temper {

struct KernelCall;

// The two texts together name the situation. They must come from a small, fixed set.
void NoteSituation(std::string_view what, std::string_view detail = "");
// Notes the operator and kernel with the element type, and with oneDNN's choice of implementation.
void NoteLaunch(const KernelCall& call);

// These return a hash of each distinct note since their last call, in ascending order. Equal notes
// have equal hashes in every process of a program.
std::vector<uint32_t> TakeSituations();
std::vector<uint32_t> TakeLaunches();

}  // namespace temper
