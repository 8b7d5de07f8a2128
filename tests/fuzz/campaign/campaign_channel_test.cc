#include "fuzz/targets/support/campaign_channel.h"

#include "runtime/base/file.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

class Channel : public ::testing::Test {
 protected:
  CampaignChannel FuzzerSide() const {
    std::string argument = campaign_.Argument();
    return CampaignChannel::FromArguments(std::array{argument.data()});
  }

  const TemporaryFolder folder_ = TemporaryFolder::Create().value();
  const CampaignChannel campaign_{folder_.path()};
};

TEST_F(Channel, CarriesAnAvoidListWithAnyCharacters) {
  const AvoidList list{{"wrong-value: Conv (onednn)", "two\nlines"},
                       {{"my op", "a\tb\\"}, {"gpu"}}};
  ASSERT_THAT(campaign_.WriteAvoidList(list), IsOk());
  EXPECT_EQ(FuzzerSide().ReadAvoidList(), list);
}

TEST_F(Channel, DropsAnEmptyTriggerThatWouldMatchEveryCase) {
  ASSERT_THAT(campaign_.WriteAvoidList({.triggers = {Traits()}}), IsOk());
  EXPECT_FALSE(FuzzerSide().ReadAvoidList().Avoids(Case()));
}

TEST_F(Channel, GivesTheLatestCompleteValueOfEachCounter) {
  const std::string name = "declined/Relu/mine: too wide:\n\t5";
  FuzzerSide().WriteCounters({{name, 1}, {"last", 7}});
  FuzzerSide().WriteCounters({{name, 2}, {"last", 1234}});
  EXPECT_EQ(campaign_.ReadCounters(), (Counters{{name, 2}, {"last", 1234}}));

  // The fuzzer was killed in the middle of the last number.
  const std::filesystem::path file = folder_ / "counters";
  std::filesystem::resize_file(file, FileSize(file).value() - 3);
  EXPECT_EQ(campaign_.ReadCounters(), (Counters{{name, 2}, {"last", 7}}));
}

}  // namespace
}  // namespace temper
