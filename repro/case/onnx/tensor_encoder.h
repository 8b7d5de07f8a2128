#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <utility>

#include "repro/case/encoding_choices.h"
#include "runtime/tensor/tensor.h"

namespace temper {

// Writes the tensors of one model as raw bytes, typed fields, sparse tensors or external data.
class TensorEncoder {
 public:
  explicit TensorEncoder(EncodingChoices& choices) : choices_(choices) {}

  void Write(const Tensor& tensor, onnx::TensorProto& proto);
  // As Write, but never as external data.
  void WriteInside(const Tensor& tensor, onnx::TensorProto& proto);
  // Decides whether to call WriteSparse. ONNX has no sparse scalar, and no empty sparse tensor.
  bool ChoosesSparse(const Tensor& tensor);
  void WriteSparse(const Tensor& tensor, onnx::SparseTensorProto& proto);

  // Returns the contents of the data files, by their paths from the model's folder.
  std::map<std::string, std::string> TakeFiles() { return std::exchange(files_, {}); }

 private:
  void WriteExternal(const Tensor& tensor, onnx::TensorProto& proto);

  EncodingChoices& choices_;
  std::map<std::string, std::string> files_;
};

}  // namespace temper
