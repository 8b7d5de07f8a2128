#include "runtime/formats/npy.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

TEST_F(Cli, TrainExportsTheModelsMetadataAndOptionalInputs) {
  const std::string model = folder_.Write("m.onnxtxt", R"(
      <ir_version: 10, opset_import: ["" : 21], producer_name: "the exporter",
       doc_string: "Tells pets apart", metadata_props: ["classes" : "cat,dog"]>
      g (float[N,2] x, float[2,2] w = {0.0, 0.0, 0.0, 0.0}) => (float[N,2] y) { y = MatMul (x, w) })");
  const Tensor identity = Floats({2, 2}, {1, 0, 0, 1});
  const std::string images = folder_.Write("data/train_images.npy", SerializeNpy(identity).value());
  folder_.Write("data/train_labels.npy", SerializeNpy(IndexTensor({0, 1})).value());
  const std::string exported = folder_ / "out.onnx";
  TemperJson({"train", model, "--data", folder_ / "data", "--batch", "2", "--export", exported}, 0);

  for (const char* kept : {"the exporter", "Tells pets apart", "classes", "cat,dog"})
    EXPECT_THAT(ReadFile(exported).value(), HasSubstr(kept));
  EXPECT_EQ(Temper({"run", exported, "--input", "x=" + images, "--input", "w=" + images}).output,
            "y: float[2,2] = [1, 0, 0, 1]\n");
}

}  // namespace
}  // namespace temper
