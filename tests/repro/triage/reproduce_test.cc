// Tests which of a model's data and names `temper reproduce` leaves in a finding, and that it says
// so.
#include <csignal>

#include "repro/launch/builds.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

using ::testing::Not;

// A stand-in for temper_replay, in which a case fails if its text matches $FAILS_WITH. Its report
// names the Softsign node, as an oracle's would. These variables change what it does:
// - $STALLS: it makes that file, and never answers.
// - $INTERRUPTS: it makes that file, and interrupts the command at the first failure.
// - $ENDS_JOB_AT: the command and the server get SIGTERM at that request. The file $REQUESTS
// counts.
constexpr std::string_view kFaultyReplay = R"script(#!/bin/bash
answer() {
  case " $* " in *" --evaluate "*) "$REAL_REPLAY" "$@"; return ;; esac
  [ -n "$STALLS" ] && : >"$STALLS" && read -r
  for file; do
    [ -f "$file" ] && grep -qzE "$FAILS_WITH" "$file" || continue
    node=$(sed -n 's/.* \([^ ]*\) = Softsign.*/\1/p' "$file" | head -n 1)
    [ -n "$INTERRUPTS" ] && [ ! -e "$INTERRUPTS" ] && : >"$INTERRUPTS" && kill -TERM $PPID
    printf "\nTEMPER FINDING: wrong-value: Softsign\nnode '%s' (Softsign)\n" "$node" >&2
    return 1
  done
  return 0
}
[ "$1" = --serve ] || { answer "$@"; exit; }
while IFS=$'\t' read -r -a words; do
  if [ -n "$ENDS_JOB_AT" ]; then
    echo >>"$REQUESTS"
    [ "$(wc -l <"$REQUESTS")" = "$ENDS_JOB_AT" ] && kill -TERM $PPID $$
  fi
  answer "${words[@]}"
  printf '{"request_ended":{"status":%d}}\n' $? >&"$TEMPER_MESSAGE_FD"
done
)script";

// Every name has "secret" in it, and every weight 1234.
constexpr std::string_view kNested = R"(
secret_net (float[secret_n,2] secret_x, bool secret_c) => (float[secret_n,2] secret_y) {
  [secret_if] secret_y = If (secret_c) <
    then_branch = secret_then () => (float[secret_n,2] secret_z) <float[2] secret_w = {1234.5, 1234.25}, int64 secret_turns = {2}> {
      secret_z = Loop (secret_turns, , secret_x) <
        body = secret_body (int64 secret_i, bool secret_go, float[secret_m,2] secret_s) => (bool secret_on, float[secret_m,2] secret_r) <float[2] secret_v = {1234.75, 2}> {
          secret_on = Identity (secret_go)
          secret_k = Constant <value_floats = [1234.125, 3.0]> ()
          secret_f = Constant <value_float = 1234.375> ()
          secret_a = Sum (secret_s, secret_w, secret_v, secret_k, secret_f)
          secret_r = Softsign (secret_a)
        }>
    },
    else_branch = secret_else () => (float[1,2] secret_w) <float[1,2] secret_w = {1234.625, 4}> {
    }>
})";

class Reproduce : public Cli {
 protected:
  Reproduce() {
    MoveAwayFromTheBuilds();
    for (const std::string_view build : kBuildNames) {
      fs::permissions(
          folder_.Write(absl::StrCat("build/", build, "/bin/temper_replay"), kFaultyReplay),
          fs::perms::owner_all);
    }
    fs::create_directory(folder_ / "tmp");
  }

  Invocation Command(const Graph& model, const std::string& fails_with,
                     const std::vector<std::string>& flags = {}) const {
    Invocation command = {
        {program_, "reproduce", folder_.Write("model.onnx", SerializeModel(model).value()), "--dir",
         folder_ / "campaign"},
        {{"FAILS_WITH", fails_with},
         {"REAL_REPLAY", ProgramFolder() / "temper_replay"},
         {"TMPDIR", folder_ / "tmp"}}};
    command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
    return command;
  }

  // Returns what it prints.
  static std::string Run(const Invocation& command, int status = 1) {
    const ProcessResult result = RunProcess(command, absl::Minutes(5)).value();
    EXPECT_EQ(result.status, status) << result.output << result.errors;
    return result.output;
  }

  std::string AllFilesIn(std::string_view name) const {
    std::string contents;
    for (const fs::path& file : fs::recursive_directory_iterator(folder_ / name))
      contents += fs::is_regular_file(file) ? ReadFile(file).value() : "";
    return contents;
  }

  // The one weight of the model lies in a branch of an If.
  static Graph WithWeightInABranch(int64_t elements) {
    Graph model = ParseGraph(R"(g (float[1] x, bool c) => (y) {
      y = If (c) <then_branch = a () => (t) { t = Neg (x) },
                  else_branch = b () => (e) <float[1] w = {1}> { e = Add (x, w) }> })");
    Attribute& attribute = model.nodes[0].attributes.at("else_branch");
    Graph branch = *std::get<Subgraph>(attribute);
    std::ranges::find(branch.values, "w", &Value::name)->constant =
        Floats({elements}, std::vector<double>(elements, 0.123456789));
    attribute = std::make_shared<const Graph>(std::move(branch));
    return model;
  }

  void UseTheRealReleaseBuild() const {
    fs::remove(folder_ / "build/release/bin/temper_replay");
    fs::create_symlink(ProgramFolder() / "temper_replay",
                       folder_ / "build/release/bin/temper_replay");
  }

  static constexpr const char* kNoneRemain = "None of the model's weights or inputs remain";
};

TEST_F(Reproduce, LeavesNothingOfNestedSubgraphs) {
  const std::string said = Run(Command(ParseGraph(kNested), "Softsign"));
  EXPECT_THAT(said, ::testing::AllOf(HasSubstr(kNoneRemain), HasSubstr("node 'secret_r'"),
                                     Not(HasSubstr("Names remain"))));
  EXPECT_THAT(AllFilesIn("campaign"),
              ::testing::AllOf(HasSubstr("Softsign"), Not(HasSubstr("secret")),
                               Not(HasSubstr("1234.")), Not(HasSubstr("= If"))));
}

TEST_F(Reproduce, RemovesTheNamesEvenIfInterruptedAndListsTheWeights) {
  Invocation command = Command(ParseGraph(kNested), "Softsign");
  command.environment["INTERRUPTS"] = folder_ / "interrupted";
  const std::string said = Run(command);
  EXPECT_THAT(said, ::testing::ContainsRegex("remain in 'w0' .*'w5'"));
  EXPECT_THAT(AllFilesIn("campaign"), Not(HasSubstr("secret")));
}

TEST_F(Reproduce, ListsAWeightThatTheFailureNeeds) {
  EXPECT_THAT(Run(Command(ParseGraph(kNested), "1234.75")),
              ::testing::ContainsRegex("remain in 'w[0-9]' \\(float\\[[12]\\]\\)\\."));
}

TEST_F(Reproduce, ListsANameThatTheFailureNeeds) {
  EXPECT_THAT(Run(Command(ParseGraph(kNested), "secret_r = Softsign")),
              ::testing::ContainsRegex("Names remain: .*'secret_r'"));
}

TEST_F(Reproduce, ListsAnAttributeThatTheFailureNeeds) {
  const Graph model = ParseGraph("g (float[2] x) => (y) { y = Elu <alpha = 1234.5> (x) }");
  EXPECT_THAT(Run(Command(model, "1234.5")), HasSubstr("remain in 't0.alpha'"));
}

TEST_F(Reproduce, TakesAFewIntegersForDataUnlessTheyGiveAShape) {
  const Graph model = ParseGraph(R"(g (int64[2] tokens) => (y) <int64[2] shape = {2, 1}> {
      t = Neg (tokens)  y = Reshape (t, shape) })");
  const std::string tokens = folder_ / "tokens.npy";
  ASSERT_THAT(WriteTensorFile(tokens, Tensor::From<int64_t>({2}, {987651, 987652}).value()),
              IsOk());
  const std::vector<std::string> flags = {"--input", "tokens=" + tokens};
  EXPECT_THAT(Run(Command(model, "Neg.*Reshape", flags)), HasSubstr(kNoneRemain));
  EXPECT_THAT(AllFilesIn("campaign"), Not(HasSubstr("98765")));
  fs::remove_all(folder_ / "campaign");
  EXPECT_THAT(Run(Command(model, "987651", flags)), HasSubstr("remain in 'x0' (int64"));
}

TEST_F(Reproduce, LeavesNoCopyOfTheWeightsWhenKilled) {
  Invocation command = Command(WithWeightInABranch(5000), "Softsign");
  command.environment["STALLS"] = folder_ / "stalled";
  const std::unique_ptr<Process> process = Process::Start(command).value();
  while (!Exists(folder_ / "stalled"))
    ASSERT_FALSE(process->Wait(absl::Milliseconds(10))) << process->errors();
  process->Signal(SIGKILL);
  EXPECT_EQ(process->Wait(absl::Minutes(1)), 128 + SIGKILL);
  EXPECT_TRUE(fs::is_empty(folder_ / "tmp"));
}

TEST_F(Reproduce, RunsAModelWithALargeWeightInABranch) {
  UseTheRealReleaseBuild();
  EXPECT_THAT(Run(Command(WithWeightInABranch(1'800'000), "Softsign"), 0),
              ::testing::AllOf(HasSubstr("No trial failed"), Not(HasSubstr("skipped"))));
}

TEST_F(Reproduce, RunsNestedSubgraphsWhoseWeightsShareAName) {
  UseTheRealReleaseBuild();
  const std::string condition = folder_ / "c.npy";
  for (const bool holds : {false, true}) {
    ASSERT_THAT(WriteTensorFile(condition, Tensor::From<bool>({}, {holds}).value()), IsOk());
    EXPECT_THAT(
        Run(Command(ParseGraph(kNested), "NoSuchOp", {"--input", "secret_c=" + condition}), 0),
        Not(HasSubstr("skipped")));
  }
}

TEST_F(Reproduce, RunsAModelWithThousandsOfSmallWeightsOrALongList) {
  Graph model = ParseGraph(
      "g (float[1000] x) => (y) { k = Constant <value_floats = [1.0]> ()  y = Sum (x, k) }");
  const Tensor weight = Floats({1000}, std::vector<double>(1000, 0.123456789));
  Graph with_list = model;
  with_list.nodes[0].attributes["value_floats"] = std::vector<float>(1'800'000, 0.123456789F);
  Run(Command(with_list, "Softsign"), 0);
  for (int i = 0; i < 1500; ++i)
    model.nodes[1].inputs.push_back(model.AddConstant(absl::StrCat("w", i), weight));
  Run(Command(model, "Softsign"), 0);
}

TEST_F(Reproduce, RunsASeriesOfNearbyShapesAfterTheGivenInput) {
  UseTheRealReleaseBuild();
  // Exporters sometimes declare the size that they traced for an output.
  const Graph model = ParseGraph("g (float[N] x) => (float[2] y) { y = Relu (x) }");
  const Json report =
      Json::parse(Run(Command(model, "NoSuchOp", {"--input", input_, "--json"}), 0));
  std::vector<int> lengths;
  for (const Json& run : report["series"]) lengths.push_back(run["dims"]["N"]);
  EXPECT_THAT(lengths, ElementsAre(2, 3, 1));
  for (const Json& trial : report["trials"]) EXPECT_EQ(trial["outcome"], "clean") << trial;
}

TEST_F(Reproduce, FilesAFailureThatNeedsASecondShapeWithoutTheModelsNames) {
  const Graph model = ParseGraph(
      "g (float[secret_n] secret_x) => (y) { secret_t = Neg (secret_x)  y = Softsign (secret_t) }");
  const std::string said =
      Run(Command(model, "Softsign.*shape = \\[3\\]", {"--dim", "secret_n=7,3,9"}));
  EXPECT_THAT(said, ::testing::AllOf(HasSubstr("1 node"), HasSubstr(kNoneRemain)));
  EXPECT_THAT(AllFilesIn("campaign"), Not(HasSubstr("secret")));
}

TEST_F(Reproduce, TakesALoopThatCarriesASequence) {
  const Graph model = ParseGraph(R"(
      g (float[2] x) => (y) <int64 n = {2}, bool t = {1}> {
        e = SequenceEmpty ()
        s = Loop <body = b (int64 i, bool c, seq(float[?]) q) => (bool d, seq(float[?]) r) {
          d = Identity (c)
          r = SequenceInsert (q, x)
        }> (n, t, e)
        all = ConcatFromSequence <axis = 0> (s)
        y = Softsign (all)
      })");
  EXPECT_THAT(Run(Command(model, "seq.float.*Softsign")), HasSubstr("wrong-value: Softsign"));
}

TEST_F(Reproduce, FilesWhatItHasFoundWhenTheWholeJobIsEnded) {
  const Graph model = ParseGraph(kNested);
  const Json trials = Json::parse(Run(Command(model, "NoSuchOp", {"--json"}), 0))["trials"];
  // During the trials, while the names are removed, and while the case shrinks.
  for (const size_t request : {size_t{2}, trials.size() + 1, trials.size() + 4}) {
    Invocation command = Command(model, "Softsign");
    command.environment["ENDS_JOB_AT"] = absl::StrCat(request);
    command.environment["REQUESTS"] = folder_ / absl::StrCat("requests", request);
    EXPECT_THAT(Run(command), HasSubstr("not fully minimized")) << request;
    EXPECT_THAT(AllFilesIn("campaign"),
                ::testing::AllOf(HasSubstr("Softsign"), Not(HasSubstr("secret"))));
    fs::remove_all(folder_ / "campaign");
  }
}

TEST_F(Reproduce, MinimizeKeepsTheSmallestCaseSoFarWhenTheWholeJobIsEnded) {
  const std::string file = WriteCaseFile(
      "threads = [{ steps = [{ do = 'run', graph = 'g' }, { do = 'run', graph = 'g' }, { do = "
      "'run', graph = 'g' }] }]");
  Invocation command = Command(ParseGraph(kGraph), "Relu");
  command.arguments = {program_, "minimize", file, "--dir", folder_ / "campaign"};
  command.environment["ENDS_JOB_AT"] = "3";
  command.environment["REQUESTS"] = folder_ / "requests";
  EXPECT_THAT(Run(command), HasSubstr("not fully minimized"));
  const absl::StatusOr<Case> smallest = LoadCase(folder_ / "case.min.toml");
  ASSERT_THAT(smallest, IsOk());
  EXPECT_LT(smallest->threads[0].size(), 3);
}

}  // namespace
}  // namespace temper
