#pragma once

#include "repro/launch/builds.h"
#include "tests/cli/cli_fixture.h"

namespace temper {

// Runs `temper fuzz` and `temper report` on a campaign in the scratch folder.
class CampaignCli : public Cli {
 protected:
  // Findings in the folder that release 0.1.0 wrote. See tests/fixtures/campaign-1/README.md.
  static constexpr const char* kOpenCase = "c15326e5f783";
  static constexpr const char* kOpenBytes = "9005281c5bbc";
  static constexpr const char* kFixedBytes = "12e8c831455b";

  void CopyStoredCampaign() const {
    fs::copy(OwnRepro().parent_path() / "tests/fixtures/campaign-1", campaign_,
             fs::copy_options::recursive);
  }

  // Expects exit `status`. The default target is quick to start, and a run of any one target
  // replays the findings of all targets.
  Json Fuzz(int status, const std::string& target = "tensor_file",
            std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"fuzz", target, "--sanitizer", "asan", "--time", "1s", "--jobs",
                                 "1", "--seed", "1", "--dir", campaign_});
    return TemperJson(std::move(flags), status);
  }

  Json Report() const { return TemperJson({"report", "--dir", campaign_}, 0); }

  std::string Read(const fs::path& name) const { return ReadFile(campaign_ / name).value(); }
  void Write(const fs::path& name, std::string_view contents) const {
    TEMPER_CHECK(WriteFile(campaign_ / name, contents).ok());
  }
  static fs::path FileOf(const char* id, const char* name) {
    return fs::path("findings") / id / name;
  }

  // Returns null if the list has no finding with that id.
  static Json Find(const Json& findings, std::string_view id) {
    for (const Json& finding : findings) {
      if (finding["id"] == id) return finding;
    }
    return nullptr;
  }

  const fs::path campaign_ = folder_ / "campaign";
};

}  // namespace temper
