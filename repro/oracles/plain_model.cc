#include "repro/oracles/plain_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <numeric>

#include "absl/strings/str_format.h"

#include "kernels/testing/random.h"
#include "runtime/base/status.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/op_def.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// The relative size of the noise for a model whose narrowest float is `dtype`.
double NoiseFor(DType dtype) {
  if (!IsFloat(dtype) || dtype == DType::kFloat64) return 1e-11;
  return dtype == DType::kFloat32 ? 1e-4 : 5e-2;
}

double NoiseFor(const Graph& model) {
  double noise = 0;
  for (const Value& value : model.values) {
    if (value.constant.present()) noise = std::max(noise, NoiseFor(value.constant.dtype()));
  }
  for (const Port& input : model.inputs) {
    if (input.declared) noise = std::max(noise, NoiseFor(input.declared->dtype));
  }
  for (const Node& node : model.nodes) {
    const int64_t to = NodeContext{node}.Int("to");
    noise = std::max(noise, NoiseFor(DTypeFromOnnx(to).value_or(DType::kBool)));
  }
  return noise;
}

// Records each operation on numbers with its partial derivatives, and then walks them backwards.
class NumberTape {
 public:
  using Id = int32_t;

  NumberTape(double noise, uint64_t seed) : noise_(noise), random_(seed) {}

  double operator[](Id id) const { return entries_[id].value; }
  double largest() const { return largest_; }
  double Blur(double x) { return noise_ == 0 ? x : x * (1 + noise_ * (2 * random_.Unit() - 1)); }

  Id Exact(double value, Id a = -1, double by_a = 0, Id b = -1, double by_b = 0) {
    Note(value);
    entries_.push_back({value, by_a, by_b, a, b});
    return static_cast<Id>(entries_.size()) - 1;
  }
  Id Rounded(double value, Id a, double by_a, Id b = -1, double by_b = 0) {
    return Exact(Blur(value), a, by_a, b, by_b);
  }

  Id Add(Id a, Id b) { return Rounded((*this)[a] + (*this)[b], a, 1, b, 1); }
  Id Sub(Id a, Id b) { return Rounded((*this)[a] - (*this)[b], a, 1, b, -1); }
  Id Mul(Id a, Id b) { return Rounded((*this)[a] * (*this)[b], a, (*this)[b], b, (*this)[a]); }
  Id Div(Id a, Id b) {
    const double x = (*this)[a], y = (*this)[b];
    return Rounded(x / y, a, 1 / y, b, -x / y / y);
  }
  Id Pow(Id a, Id b) {
    const double x = (*this)[a], y = (*this)[b], power = std::pow(x, y);
    return Rounded(power, a, y * std::pow(x, y - 1), b, power * std::log(x));
  }
  Id Scale(Id a, double factor) { return Rounded((*this)[a] * factor, a, factor); }
  Id Sqrt(Id a) { return Rounded(std::sqrt((*this)[a]), a, 0.5 / std::sqrt((*this)[a])); }
  Id Exp(Id a) { return Rounded(std::exp((*this)[a]), a, std::exp((*this)[a])); }
  Id Log(Id a) { return Rounded(std::log((*this)[a]), a, 1 / (*this)[a]); }
  Id Sum(std::span<const Id> terms) {
    Id sum = Exact(0);
    for (const Id term : terms) sum = Add(sum, term);
    return sum;
  }
  Id Mean(std::span<const Id> terms) {
    return Scale(Sum(terms), 1 / static_cast<double>(terms.size()));
  }

  // Returns the derivative of `result` by every number.
  std::vector<double> Derivatives(Id result) {
    std::vector<double> by(entries_.size());
    by[result] = 1;
    for (Id id = result; id >= 0; --id) {
      const Entry& entry = entries_[id];
      Note(by[id]);
      if (entry.a >= 0) by[entry.a] += Blur(by[id] * entry.by_a);
      if (entry.b >= 0) by[entry.b] += Blur(by[id] * entry.by_b);
    }
    return by;
  }

 private:
  struct Entry {
    double value, by_a, by_b;
    Id a, b;
  };

  void Note(double x) { largest_ = std::isnan(x) ? INFINITY : std::max(largest_, std::abs(x)); }

  const double noise_;
  Random random_;
  std::vector<Entry> entries_;
  double largest_ = 0;
};

// One run of a model.
class PlainInterpreter {
 public:
  PlainInterpreter(const PlainInputs& inputs, double noise, uint64_t seed)
      : inputs_(inputs), tape_(noise, seed) {}

  absl::StatusOr<PlainOutcome> Run(const Graph& model) {
    Scope scope(model.values.size());
    ByName<Array> initial;
    for (size_t id = 0; id < scope.size(); ++id) {
      const Value& value = model.values[id];
      const auto given = inputs_.values.find(value.name);
      const Tensor& tensor = given != inputs_.values.end() ? given->second : value.constant;
      if (!tensor.present()) continue;
      scope[id] = std::make_shared<Array>(tensor.dims());
      scope[id]->is_float = IsFloat(tensor.dtype());
      for (const double x : ToDoubles(tensor)) scope[id]->ids.push_back(tape_.Exact(x));
      if (value.constant.present()) initial[value.name] = *scope[id];
    }
    ABSL_ASSIGN_OR_RETURN(const std::vector<Array> outputs, RunNodes(model, scope));
    const Id loss = inputs_.labels.present() ? CrossEntropy(outputs[0]) : tape_.Sum(outputs[0].ids);
    outcome_.output = ValuesOf(outputs[0]);
    outcome_.loss.values = {tape_[loss]};
    for (size_t id = 0; id < scope.size(); ++id) {
      if (model.values[id].constant.present())
        outcome_.weights[model.values[id].name] = ValuesOf(*scope[id]);
    }
    if (!inputs_.training) return std::move(outcome_);
    const std::vector<double> derivatives = tape_.Derivatives(loss);
    for (const auto& [name, weight] : initial) {
      std::vector<double>& gradient = outcome_.gradients[name].values;
      for (const Id id : weight.ids) gradient.push_back(derivatives[id]);
    }
    NoteLookups(model, scope);
    return std::move(outcome_);
  }

  double largest() const { return tape_.largest(); }
  // The sign of each number that a Relu has read, or 2 if that was nearly 0.
  const std::vector<int>& signs() const { return signs_; }

 private:
  using Id = NumberTape::Id;
  struct Array {
    Dims dims;
    std::vector<Id> ids;
    bool is_float = true;
    bool is_softmax = false;  // It is the result of a Softmax, perhaps reshaped.
  };
  // By ValueId. A subgraph shares the arrays that it captures, so an assignment reaches all
  // readers.
  using Scope = std::vector<std::shared_ptr<Array>>;
  using Arrays = std::vector<Array>;

  Estimate ValuesOf(const Array& array) const {
    Estimate estimate;
    for (const Id id : array.ids) estimate.values.push_back(tape_[id]);
    return estimate;
  }

  void NoteLookups(const Graph& model, const Scope& scope) {
    std::vector<int> reads(scope.size());
    for (const Node& node : model.nodes) {
      for (const ValueId id : node.inputs) {
        if (id != kNoValue) ++reads[id];
      }
    }
    for (const Node& node : model.nodes) {
      if (node.op != "Gather" || reads[node.inputs[0]] > 1) continue;
      const Dims& dims = scope[node.inputs[0]]->dims;
      if (NodeContext{node}.Int("axis") % std::ssize(dims) != 0) continue;
      std::set<int64_t>& rows = outcome_.rows[model.values[node.inputs[0]].name];
      for (const Id id : scope[node.inputs[1]]->ids) rows.insert(IndexIn(id, dims[0]));
    }
  }

  absl::StatusOr<Arrays> RunNodes(const Graph& graph, Scope& scope) {
    for (const Node& node : graph.nodes) {
      Scope in;
      for (const ValueId id : node.inputs) {
        in.push_back(id == kNoValue ? nullptr : scope[id]);
        if (id != kNoValue && scope[id] == nullptr) return Unsupported("a node is out of order");
      }
      ABSL_ASSIGN_OR_RETURN(Arrays outputs, RunNode(graph, node, in));
      for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
        if (node.outputs[i] != kNoValue)
          scope[node.outputs[i]] = std::make_shared<Array>(std::move(outputs[i]));
      }
    }
    Arrays outputs;
    for (const Port& output : graph.outputs) {
      if (scope[output.value] == nullptr) return Unsupported("an output is not computed");
      outputs.push_back(*scope[output.value]);
    }
    return outputs;
  }

  absl::StatusOr<Arrays> RunSubgraph(const Node& node, std::string_view attribute, const Scope& in,
                                     Arrays arguments) {
    const Subgraph graph = NodeContext{node}.Get<Subgraph>(attribute);
    Scope scope(graph->values.size());
    for (size_t i = 0; i < arguments.size(); ++i)
      scope[graph->inputs[i].value] = std::make_shared<Array>(std::move(arguments[i]));
    for (int i = 1; i <= node.captures; ++i) scope[graph->inputs.end()[-i].value] = in.end()[-i];
    ABSL_ASSIGN_OR_RETURN(Arrays outputs, RunNodes(*graph, scope));
    for (Array& output : outputs) output.is_softmax = false;
    return outputs;
  }

  absl::StatusOr<Arrays> RunNode(const Graph& graph, const Node& node, const Scope& in) {
    const std::string& op = node.op;
    if (in.empty() || in[0] == nullptr) return Unsupported("the plain model has no such ", op);
    const Array& x = *in[0];
    if (op == "Identity") return Arrays{x};
    if (op == "training.Assign") return Arrays{*in[0] = *in[1]};
    if (op == "Flatten" || op == "Reshape") return Arrays{Reshape(node, in)};
    if (op == "Add" || op == "Sub" || op == "Mul" || op == "Div" || op == "Pow")
      return Arrays{Arithmetic(op, x, *in[1])};
    if (op == "MatMul" && x.dims.size() == 2 && in[1]->dims.size() == 2)
      return Arrays{MatMul(x, *in[1])};
    if (op == "Gather") return Arrays{Gather(x, *in[1], NodeContext{node}.Int("axis"))};
    if (op == "Softmax" && x.dims.size() == 2) return Arrays{Softmax(x)};
    if (op == "ReduceMean" && in.size() == 1 && node.attributes.empty())
      return Arrays{Array{Dims(x.dims.size(), 1), {tape_.Mean(x.ids)}}};
    if (op == "BatchNormalization" && x.dims.size() > 1) return Arrays{BatchNorm(node, in)};
    if (op == "Dropout") return Dropout(graph, node, in);
    if (op == "If")
      return RunSubgraph(node, tape_[x.ids[0]] != 0 ? "then_branch" : "else_branch", in, {});
    if (op == "Loop" && node.own_inputs() >= 2) return Loop(node, in);
    Array y = {x.dims, {}, x.is_float};
    if (op == "Cast") y.is_float = IsFloat(DTypeFromOnnx(NodeContext{node}.Int("to")).value());
    for (const Id id : x.ids) {
      ABSL_ASSIGN_OR_RETURN(y.ids.emplace_back(), Unary(op, id, y.is_float));
    }
    return Arrays{std::move(y)};
  }

  // Tanh and Sigmoid take their slopes from the rounded result, as the runtime may.
  absl::StatusOr<Id> Unary(std::string_view op, Id id, bool is_float) {
    const double x = tape_[id];
    if (op == "Cast") return is_float ? tape_.Scale(id, 1) : tape_.Exact(x);
    if (op == "Not") return tape_.Exact(x == 0 ? 1 : 0);
    if (op == "Sqrt") return tape_.Sqrt(id);
    if (op == "Relu") {
      signs_.push_back(x == 0 ? 0 : std::abs(x) < 1e-4 ? 2 : x > 0 ? 1 : -1);
      return x > 0 ? id : tape_.Exact(0);
    }
    if (op != "Tanh" && op != "Sigmoid") return Unsupported("the plain model has no such ", op);
    const double y = tape_.Blur(op == "Tanh" ? std::tanh(x) : 1 / (1 + std::exp(-x)));
    return tape_.Exact(y, id, op == "Tanh" ? 1 - y * y : y * (1 - y));
  }

  Array Reshape(const Node& node, const Scope& in) const {
    Array y = *in[0];
    y.dims = {in[0]->dims[0], std::ssize(y.ids) / in[0]->dims[0]};
    if (node.op == "Flatten") return y;
    y.dims.clear();
    for (const Id id : in[1]->ids) {
      const auto size = static_cast<int64_t>(tape_[id]);
      y.dims.push_back(size == 0 ? in[0]->dims[y.dims.size()] : size);
    }
    return y;
  }

  // The smaller operand is repeated, which is all the broadcasting that the interpreter knows.
  Array Arithmetic(std::string_view op, const Array& a, const Array& b) {
    const bool is_like_a =
        std::pair(a.ids.size(), a.dims.size()) >= std::pair(b.ids.size(), b.dims.size());
    Array y = {is_like_a ? a.dims : b.dims, {}, a.is_float};
    const auto apply = op == "Add"   ? &NumberTape::Add
                       : op == "Sub" ? &NumberTape::Sub
                       : op == "Mul" ? &NumberTape::Mul
                       : op == "Div" ? &NumberTape::Div
                                     : &NumberTape::Pow;
    for (size_t i = 0; i < std::max(a.ids.size(), b.ids.size()); ++i) {
      const Id left = a.ids[i % a.ids.size()], right = b.ids[i % b.ids.size()];
      // Integers are only ever added.
      y.ids.push_back(a.is_float ? (tape_.*apply)(left, right)
                                 : tape_.Exact(tape_[left] + tape_[right]));
    }
    return y;
  }

  Array MatMul(const Array& a, const Array& b) {
    const int64_t rows = a.dims[0], depth = a.dims[1], columns = b.dims[1];
    Array y = {{rows, columns}};
    std::vector<Id> terms(depth);
    for (int64_t i = 0; i < rows * columns; ++i) {
      for (int64_t k = 0; k < depth; ++k)
        terms[k] = tape_.Mul(a.ids[i / columns * depth + k], b.ids[k * columns + i % columns]);
      y.ids.push_back(tape_.Sum(terms));
    }
    return y;
  }

  int64_t IndexIn(Id id, int64_t size) const {
    return (static_cast<int64_t>(tape_[id]) + size) % size;
  }

  Array Gather(const Array& table, const Array& indices, int64_t axis) const {
    if (axis < 0) axis += std::ssize(table.dims);
    const int64_t size = table.dims[axis];
    const int64_t inner = std::accumulate(table.dims.begin() + axis + 1, table.dims.end(),
                                          int64_t{1}, std::multiplies());
    Array y = {table.dims};
    y.dims.insert(y.dims.erase(y.dims.begin() + axis), indices.dims.begin(), indices.dims.end());
    for (int64_t block = 0; block < std::ssize(table.ids); block += size * inner) {
      for (const Id index : indices.ids) {
        const auto first = table.ids.begin() + block + IndexIn(index, size) * inner;
        y.ids.insert(y.ids.end(), first, first + inner);
      }
    }
    return y;
  }

  Array Softmax(const Array& x) {
    Array y = {.dims = x.dims, .is_softmax = true};
    for (size_t first = 0; first < x.ids.size(); first += x.dims[1]) {
      std::vector<Id> row(x.ids.begin() + first, x.ids.begin() + first + x.dims[1]);
      const Id top =
          tape_.Exact(tape_[std::ranges::max(row, {}, [&](Id id) { return tape_[id]; })]);
      for (Id& id : row) id = tape_.Exp(tape_.Sub(id, top));
      const Id sum = tape_.Sum(row);
      for (const Id id : row) y.ids.push_back(tape_.Div(id, sum));
    }
    return y;
  }

  Id CrossEntropy(const Array& scores) {
    const Array shares = scores.is_softmax ? scores : Softmax(scores);
    std::vector<Id> logs;
    for (const int64_t label : ToInt64s(inputs_.labels))
      logs.push_back(tape_.Log(shares.ids[logs.size() * scores.dims[1] + label]));
    return tape_.Scale(tape_.Mean(logs), -1);
  }

  Array BatchNorm(const Node& node, const Scope& in) {
    const NodeContext context{node};
    const double momentum = context.Float("momentum", 0.9F);
    const Id epsilon = tape_.Exact(context.Float("epsilon", 1e-5F));
    Array y = {in[0]->dims, in[0]->ids};
    const int64_t channels = y.dims[1], inner = std::ssize(y.ids) / y.dims[0] / channels;
    for (int64_t channel = 0; channel < channels; ++channel) {
      std::vector<int64_t> places;
      std::vector<Id> terms;
      for (int64_t i = 0; i < std::ssize(y.ids); ++i) {
        if (i / inner % channels == channel) terms.push_back(y.ids[places.emplace_back(i)]);
      }
      Id& running_mean = in[3]->ids[channel];
      Id& running_variance = in[4]->ids[channel];
      const Id mean = inputs_.training ? tape_.Mean(terms) : running_mean;
      std::vector<Id> squares;
      for (Id& term : terms) {
        term = tape_.Sub(term, mean);
        squares.push_back(tape_.Mul(term, term));
      }
      const Id variance = inputs_.training ? tape_.Mean(squares) : running_variance;
      const Id scale = tape_.Div(in[1]->ids[channel], tape_.Sqrt(tape_.Add(variance, epsilon)));
      for (size_t i = 0; i < places.size(); ++i)
        y.ids[places[i]] = tape_.Add(tape_.Mul(terms[i], scale), in[2]->ids[channel]);
      if (!inputs_.training) continue;
      const auto blend = [&](Id running, Id seen) {
        const Id kept = tape_.Scale(running, momentum);
        return tape_.Add(kept, tape_.Scale(seen, 1 - momentum));
      };
      running_mean = blend(running_mean, mean);
      running_variance = blend(running_variance, variance);
    }
    return y;
  }

  absl::StatusOr<Arrays> Dropout(const Graph& graph, const Node& node, const Scope& in) {
    const Array& x = *in[0];
    PlainMask mask = {std::string(graph.NameOf(node.outputs[0])), 0, 0,
                      std::vector<bool>(x.ids.size(), true)};
    if (inputs_.training) {
      const auto record = inputs_.mask_records.find(absl::StrCat(mask.node, kMaskRecordSuffix));
      if (record == inputs_.mask_records.end() || record->second.dims() != x.dims)
        return Unsupported("the mask of '", mask.node, "' is not recorded");
      mask.execution =
          static_cast<int>(std::ranges::count(outcome_.masks, mask.node, &PlainMask::node));
      mask.ratio = in.size() > 1 && in[1] != nullptr ? tape_[in[1]->ids[0]]
                                                     : NodeContext{node}.Float("ratio", 0.5F);
      for (size_t i = 0; const uint64_t bits : ToInt64s(record->second)) {
        const int shift = std::max(std::bit_width(bits) - 2 - mask.execution, 0);
        mask.kept[i++] = (bits >> shift & 1) != 0;
      }
      outcome_.masks.push_back(mask);
    }
    Arrays outputs = {{x.dims}, {x.dims, {}, false}};
    for (size_t i = 0; i < x.ids.size(); ++i) {
      outputs[0].ids.push_back(tape_.Scale(x.ids[i], mask.kept[i] ? 1 / (1 - mask.ratio) : 0));
      outputs[1].ids.push_back(tape_.Exact(mask.kept[i] ? 1 : 0));
    }
    return outputs;
  }

  // A loop with a trip count. If it has scan outputs, it must take at least one iteration.
  absl::StatusOr<Arrays> Loop(const Node& node, const Scope& in) {
    Arrays carried = {in[1] != nullptr ? *in[1] : Array{{}, {tape_.Exact(1)}, false}};
    for (size_t i = 2; i < node.own_inputs(); ++i)
      carried.push_back({in[i]->dims, in[i]->ids, in[i]->is_float});
    Arrays stacks(node.outputs.size() + 1 - carried.size());
    for (int trip = 0; trip < tape_[in[0]->ids[0]]; ++trip) {
      if (in[1] != nullptr && tape_[carried[0].ids[0]] == 0) break;
      Arrays arguments = {{{}, {tape_.Exact(trip)}, false}};
      arguments.insert(arguments.end(), carried.begin(), carried.end());
      ABSL_ASSIGN_OR_RETURN(const Arrays outputs,
                            RunSubgraph(node, "body", in, std::move(arguments)));
      auto output = outputs.begin();
      for (Array& state : carried) state = *output++;
      for (Array& stack : stacks) {
        stack.dims = output->dims;
        stack.dims.insert(stack.dims.begin(), trip + 1);
        stack.ids.insert(stack.ids.end(), output->ids.begin(), output->ids.end());
        ++output;
      }
    }
    if (!stacks.empty() && stacks[0].dims.empty())
      return Unsupported("the plain model has no empty scan output");
    carried.erase(carried.begin());
    carried.insert(carried.end(), stacks.begin(), stacks.end());
    return carried;
  }

  const PlainInputs& inputs_;
  NumberTape tape_;
  PlainOutcome outcome_;
  std::vector<int> signs_;
};

// Widens the error of `exact` to cover `noisy`. What no noise reaches must be exact.
void Cover(Estimate& exact, const Estimate& noisy, double noise) {
  for (size_t i = 0; i < exact.values.size(); ++i) {
    const double distance = std::abs(exact.values[i] - noisy.values[i]);
    if (distance > 0)
      exact.error =
          std::max(exact.error, 4 * distance + noise * (std::abs(exact.values[i]) + 1e-2));
  }
}

}  // namespace

absl::StatusOr<PlainOutcome> RunPlainModel(const Graph& model, const PlainInputs& inputs) {
  constexpr double kLargestNumber = 1e4;  // Within the range of fp16.
  double noise = NoiseFor(model);
  if (inputs.tf32 && noise == NoiseFor(DType::kFloat32)) noise = NoiseFor(DType::kFloat16);
  PlainInterpreter exact(inputs, 0, 0);
  ABSL_ASSIGN_OR_RETURN(PlainOutcome outcome, exact.Run(model));
  // The noise for halves is closer to their rounding, so more runs must make up for that.
  for (int run = noise > NoiseFor(DType::kFloat32) ? 6 : 3; run > 0; --run) {
    PlainInterpreter noisy(inputs, noise, run);
    ABSL_ASSIGN_OR_RETURN(const PlainOutcome other, noisy.Run(model));
    if (noisy.signs() != exact.signs() || std::ranges::count(exact.signs(), 2) > 0)
      outcome.doubt = "training step: a Relu reads a number close to 0";
    if (std::max(exact.largest(), noisy.largest()) > kLargestNumber)
      outcome.doubt = "training step: its numbers are too large to bound their errors";
    if (outcome.doubt != nullptr) break;
    Cover(outcome.output, other.output, noise);
    Cover(outcome.loss, other.loss, noise);
    for (auto& [name, weight] : outcome.weights) Cover(weight, other.weights.at(name), noise);
    for (auto& [name, slope] : outcome.gradients) Cover(slope, other.gradients.at(name), noise);
  }
  // A kernel may add and subtract terms that the interpreter never forms.
  for (auto& [name, slope] : outcome.gradients) slope.error += noise * 1e-2;
  outcome.output.error += noise * 1e-2;
  outcome.loss.error += noise * 1e-2;
  return outcome;
}

std::string FindOutlier(const Estimate& expected, std::span<const double> actual) {
  if (actual.size() != expected.values.size())
    return absl::StrCat("it has ", actual.size(), " elements; expected ", expected.values.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!(std::abs(actual[i] - expected.values[i]) <= expected.error))
      return absl::StrFormat("element %d is %.12g; expected %.12g within %.3g", i, actual[i],
                             expected.values[i], expected.error);
  }
  return "";
}

}  // namespace temper
