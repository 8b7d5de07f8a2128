#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tensor/tensor.h"

// Parses the JSON of an inference request. A tree of JSON values would take many times the size of
// its text, so the elements of tensors are kept apart, and the rest is bounded.
namespace temper {

// The elements of one input's "data", in their order, however its lists are nested.
class JsonElements {
 public:
  void Add(const nlohmann::json& scalar);
  // Fails with InvalidArgument unless there is one element for each of the type's, and the element
  // type can hold it.
  absl::StatusOr<Tensor> ToTensor(const TensorType& type) const;

 private:
  absl::StatusOr<Tensor> ToStrings(const TensorType& type) const;
  absl::StatusOr<Tensor> ToReals(const TensorType& type) const;
  absl::StatusOr<Tensor> ToIntegers(const TensorType& type) const;

  std::vector<nlohmann::json::value_t> kinds_;
  std::vector<uint64_t> bits_;  // Of a number or a boolean. For a string, its end in `texts_`.
  std::string texts_;
};

struct RequestJson {
  // Returns the elements of an entry of "inputs", or null if it has no list "data".
  const JsonElements* ElementsOf(const nlohmann::json& input) const;

  nlohmann::json document;
  std::vector<JsonElements> data;
};

// Fails with InvalidArgument for a text that is no JSON, is nested more than 32 deep, or has more
// than 10,000 values outside "data".
absl::StatusOr<RequestJson> ParseRequestJson(std::string_view text);

}  // namespace temper
