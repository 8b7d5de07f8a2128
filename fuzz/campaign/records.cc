#include "fuzz/campaign/records.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"

#include "runtime/base/status.h"

namespace temper {

// NOLINTBEGIN: nlohmann's macros and names.
NLOHMANN_JSON_SERIALIZE_ENUM(FindingStatus, {{FindingStatus::kOpen, "open"},
                                             {FindingStatus::kNew, "new"},
                                             {FindingStatus::kRegressed, "regressed"},
                                             {FindingStatus::kFixed, "fixed"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FindingRecord, id, signature, target, sanitizer,
                                                isa, input, input_bytes, minimal, runs, failures,
                                                triggers, kernels, builds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sighting, status, time, hits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sample, time, executions, edges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaneRecord, target, sanitizer, executions, seconds, edges,
                                   seconds_by_isa, counters, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunLog, id, started, ended, libraries, lanes,
                                                corpus_sizes, findings, slow_inputs, problems,
                                                not_replayed, device)

static void to_json(nlohmann::json& json, const FailingInput& failing) {
  json = {{"target", failing.target},   {"sanitizer", failing.sanitizer},
          {"isa", failing.isa},         {"signature", failing.signature},
          {"details", failing.details}, {"input_base64", absl::Base64Escape(failing.input)},
          {"kernels", failing.kernels}};
}

static void from_json(const nlohmann::json& json, FailingInput& failing) {
  failing = {json.at("target"), json.at("sanitizer"), json.at("isa"), json.at("signature"),
             json.at("details")};
  failing.kernels = json.value("kernels", failing.kernels);
  if (!absl::Base64Unescape(json.at("input_base64").get<std::string>(), &failing.input))
    failing.target.clear();
}
// NOLINTEND

namespace {

bool IsComplete(const FindingRecord& record) {
  return !record.signature.empty() && !record.input.empty();
}
bool IsComplete(const FailingInput& failing) { return !failing.target.empty(); }
bool IsComplete(const RunLog& log) { return !log.id.empty(); }

}  // namespace

int FindingRecord::CleanReplaysNeeded() const {
  constexpr double kRisk = 0.01;
  if (failures <= 0 || failures > runs) return 0;
  // As if two more replays had passed, since so few show the rate only roughly.
  const double rate = failures / (runs + 2.0);
  return static_cast<int>(std::ceil(std::log(kRisk) / std::log1p(-rate)));
}

std::map<std::string, Sighting> LatestSightings(std::span<const RunLog> logs) {
  std::map<std::string, Sighting> latest;
  for (const RunLog& log : logs) {
    for (const auto& [id, sighting] : log.findings) {
      Sighting& kept = latest[id];
      const int64_t hits = kept.hits + sighting.hits;
      if (sighting.time >= kept.time) kept = sighting;
      kept.hits = hits;
    }
  }
  return latest;
}

Counters TotalCounters(std::span<const LaneRecord> lanes) {
  Counters total;
  for (const LaneRecord& lane : lanes) {
    for (const auto& [name, count] : lane.counters) total[name] += count;
  }
  return total;
}

template <typename Record>
std::string ToJson(const Record& record) {
  return nlohmann::json(record).dump(1, ' ', false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

template <typename Record>
absl::StatusOr<Record> FromJson(std::string_view text) {
  try {
    auto record = nlohmann::json::parse(text).get<Record>();
    if (!IsComplete(record)) return Invalid("the record is incomplete");
    return record;
  } catch (const nlohmann::json::exception& error) {
    return Invalid(error.what());
  }
}

template std::string ToJson(const FindingRecord&);
template std::string ToJson(const FailingInput&);
template std::string ToJson(const RunLog&);
template absl::StatusOr<FindingRecord> FromJson(std::string_view);
template absl::StatusOr<FailingInput> FromJson(std::string_view);
template absl::StatusOr<RunLog> FromJson(std::string_view);

}  // namespace temper
