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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FindingRecord, id, signature, target, sanitizer, isa, input,
                                   input_bytes, minimal, runs, failures, triggers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sighting, status, time, hits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sample, time, executions, edges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaneRecord, target, sanitizer, executions, seconds, edges,
                                   seconds_by_isa, counters, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunLog, id, started, ended, libraries, lanes, corpus_sizes,
                                   findings, slow_inputs, problems)

static void to_json(nlohmann::json& json, const FailingInput& failing) {
  json = {{"target", failing.target},   {"sanitizer", failing.sanitizer},
          {"isa", failing.isa},         {"signature", failing.signature},
          {"details", failing.details}, {"input_base64", absl::Base64Escape(failing.input)}};
}

static void from_json(const nlohmann::json& json, FailingInput& failing) {
  failing = {json.at("target"), json.at("sanitizer"), json.at("isa"), json.at("signature"),
             json.at("details")};
  absl::Base64Unescape(json.at("input_base64").get<std::string>(), &failing.input);
}
// NOLINTEND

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

template <typename Record>
std::string ToJson(const Record& record) {
  return nlohmann::json(record).dump(1, ' ', false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

template <typename Record>
absl::StatusOr<Record> FromJson(std::string_view text) {
  try {
    return nlohmann::json::parse(text).get<Record>();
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
