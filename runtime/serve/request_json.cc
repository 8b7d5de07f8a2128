#include "runtime/serve/request_json.h"

#include <bit>
#include <cmath>
#include <utility>

#include "runtime/tensor/convert.h"

namespace temper {
namespace {

using Json = nlohmann::json;
using JsonKind = Json::value_t;

// Fixed: request_json.h states these limits, which no valid request comes near.
constexpr size_t kMaxJsonDepth = 32;
constexpr size_t kMaxJsonValues = 10'000;  // Fixed: as above.

// Builds the document. In the place of a list "data" it puts a binary value, which no JSON text can
// give, and whose subtype is the index of the list's elements.
class RequestBuilder final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return AddScalar(nullptr); }
  bool boolean(bool value) override { return AddScalar(value); }
  bool number_integer(int64_t value) override { return AddScalar(value); }
  bool number_unsigned(uint64_t value) override { return AddScalar(value); }
  bool number_float(double value, const std::string& /*text*/) override { return AddScalar(value); }
  bool string(std::string& value) override { return AddScalar(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(std::string& name) override {
    key_ = std::move(name);
    return true;
  }

  bool start_object(size_t /*size*/) override {
    return data_depth_ > 0 ? Refuse("\"data\" holds an object") : Open(Json::object());
  }
  bool start_array(size_t /*size*/) override {
    // The open values are the request, its "inputs" and one input.
    const bool starts_data =
        data_depth_ == 0 && open_.size() == 3 && open_[2]->is_object() && key_ == "data";
    if (starts_data) {
      if (Insert(Json::binary({}, result.data.size())) == nullptr) return false;
      result.data.emplace_back();
    }
    if (!starts_data && data_depth_ == 0) return Open(Json::array());
    return ++data_depth_ <= kMaxJsonDepth || Refuse("\"data\" is nested too deeply");
  }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    data_depth_ > 0 ? void(--data_depth_) : open_.pop_back();
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return Refuse(absl::StrCat("the body is no valid JSON at byte ", position));
  }

  RequestJson result;
  std::string refusal;

 private:
  bool Refuse(std::string why) {
    refusal = std::move(why);
    return false;
  }

  Json* Insert(Json value) {
    if (++values_ > kMaxJsonValues) {
      Refuse(
          absl::StrCat("the request has more than ", kMaxJsonValues, " values outside \"data\""));
      return nullptr;
    }
    if (open_.empty()) return &(result.document = std::move(value));
    Json& outer = *open_.back();
    return outer.is_array() ? &outer.emplace_back(std::move(value))
                            : &(outer[key_] = std::move(value));
  }

  bool AddScalar(Json value) {
    if (data_depth_ == 0) return Insert(std::move(value)) != nullptr;
    result.data.back().Add(value);
    return true;
  }

  bool Open(Json container) {
    if (open_.size() >= kMaxJsonDepth)
      return Refuse(absl::StrCat("the request is nested more than ", kMaxJsonDepth, " deep"));
    open_.push_back(Insert(std::move(container)));
    return open_.back() != nullptr;
  }

  std::vector<Json*> open_;  // The lists and objects around the next value, the outermost first.
  std::string key_;
  size_t data_depth_ = 0;
  size_t values_ = 0;
};

absl::Status BadElement(size_t index, const TensorType& type) {
  return Invalid("element ", index, " is no ", Name(type.dtype()));
}

}  // namespace

void JsonElements::Add(const Json& scalar) {
  kinds_.push_back(scalar.type());
  if (scalar.is_string()) {
    texts_ += scalar.get_ref<const std::string&>();
    bits_.push_back(texts_.size());
  } else if (scalar.is_number_float()) {
    bits_.push_back(std::bit_cast<uint64_t>(scalar.get<double>()));
  } else {
    bits_.push_back(scalar.is_number() ? scalar.get<uint64_t>()
                                       : static_cast<uint64_t>(scalar == true));
  }
}

absl::StatusOr<Tensor> JsonElements::ToTensor(const TensorType& type) const {
  if (std::ssize(kinds_) != type.elements())
    return Invalid("it has ", kinds_.size(), " elements; its shape ", ToString(type.dims()),
                   " needs ", type.elements());
  if (type.dtype() == DType::kString) return ToStrings(type);
  return IsFloat(type.dtype()) ? ToReals(type) : ToIntegers(type);
}

absl::StatusOr<Tensor> JsonElements::ToStrings(const TensorType& type) const {
  std::vector<std::string_view> strings;
  for (size_t i = 0, begin = 0; i < kinds_.size(); begin = bits_[i++]) {
    if (kinds_[i] != JsonKind::string) return BadElement(i, type);
    strings.push_back(std::string_view(texts_).substr(begin, bits_[i] - begin));
  }
  return Tensor::FromStrings(type.dims(), strings);
}

absl::StatusOr<Tensor> JsonElements::ToReals(const TensorType& type) const {
  // A number below this still rounds to the largest finite one.
  const FloatFormat format = FormatOf(type.dtype());
  const double limit = format.max + std::ldexp(format.epsilon, std::ilogb(format.max) - 1);
  std::vector<double> reals(kinds_.size());
  for (size_t i = 0, text_begin = 0; i < kinds_.size(); ++i) {
    if (kinds_[i] == JsonKind::string) {
      const std::string_view text =
          std::string_view(texts_).substr(text_begin, bits_[i] - text_begin);
      if (text != "NaN" && text != "Infinity" && text != "-Infinity") return BadElement(i, type);
      reals[i] = text == "NaN" ? NAN : text == "Infinity" ? INFINITY : -INFINITY;
      text_begin = bits_[i];
      continue;
    }
    reals[i] = kinds_[i] == JsonKind::number_float      ? std::bit_cast<double>(bits_[i])
               : kinds_[i] == JsonKind::number_unsigned ? static_cast<double>(bits_[i])
               : kinds_[i] == JsonKind::number_integer
                   ? static_cast<double>(static_cast<int64_t>(bits_[i]))
                   : NAN;
    if (!(std::abs(reals[i]) < limit)) return BadElement(i, type);
  }
  return FromDoubles(type, reals);
}

absl::StatusOr<Tensor> JsonElements::ToIntegers(const TensorType& type) const {
  constexpr double kLastExactInteger = 0x1p53;  // Fixed: a double has 53 significant bits.
  std::vector<uint64_t> integers = bits_;
  for (size_t i = 0; i < kinds_.size(); ++i) {
    bool is_negative = kinds_[i] == JsonKind::number_integer && bits_[i] != 0;
    if (kinds_[i] == JsonKind::number_float) {
      const auto real = std::bit_cast<double>(bits_[i]);
      if (std::abs(real) > kLastExactInteger || real != std::floor(real))
        return BadElement(i, type);
      integers[i] = static_cast<int64_t>(real);
      is_negative = real < 0;
    }
    const bool looks_negative =
        kSignedTypes.contains(type.dtype()) && static_cast<int64_t>(integers[i]) < 0;
    if (kinds_[i] == JsonKind::string || kinds_[i] == JsonKind::null ||
        is_negative != looks_negative)
      return BadElement(i, type);
  }
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type));
  Narrow<uint64_t>(integers, type.dtype(), tensor.mutable_bytes().data());
  const std::vector<int64_t> stored = ToInt64s(tensor);
  for (size_t i = 0; i < stored.size(); ++i) {
    if (stored[i] != static_cast<int64_t>(integers[i])) return BadElement(i, type);
  }
  return tensor;
}

const JsonElements* RequestJson::ElementsOf(const Json& input) const {
  const auto found = input.find("data");
  return found != input.end() && found->is_binary() ? &data[found->get_binary().subtype()]
                                                    : nullptr;
}

absl::StatusOr<RequestJson> ParseRequestJson(std::string_view text) {
  RequestBuilder builder;
  if (!Json::sax_parse(text, &builder)) return Invalid(builder.refusal);
  return std::move(builder.result);
}

}  // namespace temper
