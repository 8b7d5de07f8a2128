#include "runtime/base/file.h"
#include "runtime/graph/builder.h"
#include "runtime/onnx/model.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr SaveOptions kExternal = {.max_model_bytes = 0};

// Its output is the sum of an initializer, a Constant and a small initializer, each of `value`.
Graph ModelOf(double value) {
  const Tensor large = Floats({300}, std::vector(300, value));
  return GraphBuilder(21)
      .AddConstant("w", large)
      .AddConstant("small", Floats({1}, {value}))
      .AddNode("Constant", {}, {"c"}, {{"value", large}})
      .AddNode("Sum", {"w", "c", "small"}, {"y"})
      .AddOutput("y")
      .Build();
}

void ExpectModelOf(double value, const fs::path& path) {
  const auto session = Session::Compile(MakeRuntime(), LoadModel(path).value()).value();
  EXPECT_EQ(session->Run({}).value()[0], Floats({300}, std::vector(300, 3 * value))) << path;
}

class SavedModel : public ::testing::Test {
 protected:
  int64_t CountFiles() const { return std::distance(fs::directory_iterator(folder_ / "out"), {}); }

  const ScratchFolder folder_;
  const std::string path_ = folder_ / "out/model.onnx";
};

TEST_F(SavedModel, IsOneFileIfItFits) {
  ASSERT_THAT(SaveModel(ModelOf(1), path_), IsOk());
  EXPECT_THAT(ReadFile(path_), IsOkAndHolds(SerializeModel(ModelOf(1)).value()));
  EXPECT_EQ(CountFiles(), 1);
}

TEST_F(SavedModel, KeepsLargeTensorsBesideItOtherwise) {
  ASSERT_THAT(SaveModel(ModelOf(1), path_, kExternal), IsOk());
  EXPECT_LT(fs::file_size(path_), 1000);
  EXPECT_EQ(CountFiles(), 2);
  fs::rename(folder_ / "out", folder_ / "moved");
  ExpectModelOf(1, folder_ / "moved/model.onnx");
}

TEST_F(SavedModel, LeavesTheDataOfEarlierCopiesAlone) {
  ASSERT_THAT(SaveModel(ModelOf(1), path_, kExternal), IsOk());
  fs::copy_file(path_, folder_ / "out/best.onnx");
  ASSERT_THAT(SaveModel(ModelOf(2), path_, kExternal), IsOk());
  ExpectModelOf(1, folder_ / "out/best.onnx");
  ExpectModelOf(2, path_);
}

TEST_F(SavedModel, LoadsThroughALinkFromAnotherFolder) {
  ASSERT_THAT(SaveModel(ModelOf(1), path_), IsOk());
  fs::create_symlink(path_, folder_ / "link.onnx");
  ASSERT_THAT(SaveModel(ModelOf(2), folder_ / "link.onnx", kExternal), IsOk());
  EXPECT_EQ(CountFiles(), 2);
  EXPECT_THAT(LoadModel(path_), IsOk());
}

TEST_F(SavedModel, KeepsItsDataBesideTheTargetOfALinkToANewFile) {
  fs::create_directories(folder_ / "out");
  fs::create_symlink(path_, folder_ / "link.onnx");
  ASSERT_THAT(SaveModel(ModelOf(1), folder_ / "link.onnx", kExternal), IsOk());
  ASSERT_EQ(CountFiles(), 2);
  ExpectModelOf(1, path_);
}

TEST_F(SavedModel, CountsTheTextOfItsStrings) {
  const std::string text(10'000, 'a');
  const std::string_view view = text;
  Graph graph = ModelOf(1);
  graph.AddConstant("words", Tensor::FromStrings({1}, {&view, 1}).value());
  ASSERT_THAT(SaveModel(graph, path_, {.max_model_bytes = 11'000}), IsOk());
  EXPECT_LE(fs::file_size(path_), 11'000);
}

TEST_F(SavedModel, LeavesNothingBehindWhenItFails) {
  fs::create_directories(path_);
  EXPECT_FALSE(SaveModel(ModelOf(1), path_, kExternal).ok());
  EXPECT_THAT(SaveModel(ModelOf(1), path_ + ".txt"), IsInvalid("name it *.onnx"));
  EXPECT_EQ(CountFiles(), 1);
}

}  // namespace
}  // namespace temper
