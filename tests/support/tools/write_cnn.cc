// write_cnn NAME FILE saves one of the light CNNs with random weights. The name "small" stands for
// the network for Fashion-MNIST.
#include <iostream>

#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "tests/support/peer/cnns.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: write_cnn NAME FILE\n";
    return 2;
  }
  const temper::Graph cnn =
      std::string_view(argv[1]) == "small" ? temper::SmallCnn() : temper::LoadLightCnn(argv[1]);
  const absl::Status status = temper::WriteFile(argv[2], temper::SerializeModel(cnn).value());
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
