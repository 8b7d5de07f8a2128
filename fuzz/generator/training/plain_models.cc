#include "fuzz/generator/training/plain_models.h"

#include <array>
#include <utility>

#include "kernels/testing/node_draft.h"
#include "repro/oracles/plain_model.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/graph/builder.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Each layer takes the name of a value of the shape [batch, width], and returns that of another.
class PlainModelDrawer {
 public:
  explicit PlainModelDrawer(Random& random) : random_(random) {}

  CaseGraph Draw() && {
    Name end = random_.OneIn(4) ? Embedding() : Features();
    for (int64_t layers = random_.Between(1, 3); layers > 0; --layers) end = Layer(end);
    if (random_.OneIn(3)) {
      end = Op("Softmax", {end});
      if (random_.OneIn(2)) end = Op(random_.OneOf({"Identity", "Flatten"}), {end});
    } else {
      end = Op("Mul", {end, random_.OneIn(3) ? end : Vector()});
    }
    outer_.AddOutput(end, DeclaredType{dtype_, {{{.symbol = "N"}, {.size = width_}}}});
    if (random_.OneIn(6))
      outer_.AddOutput(Op("Mul", {end, Filled('u', {width_})}), DeclaredType{dtype_});
    return {outer_.Build(), std::move(data_)};
  }

 private:
  using Name = std::string;
  using Names = std::vector<Name>;

  Name NewName(char letter) { return absl::StrCat(std::string(1, letter), ++count_); }

  Name Op(std::string op, const Names& inputs, Attributes attributes = {}) {
    Name output = NewName('v');
    builder_->AddNode(std::move(op), inputs, {output}, std::move(attributes));
    return output;
  }
  Name Commuted(std::string op, Names inputs) {
    random_.Shuffle(inputs);
    return Op(std::move(op), inputs);
  }
  Name Cast(const Name& x, DType to) { return Op("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }
  Name Assign(const Name& weight, const Name& value) {
    return Op(std::string(kAssignOp), {weight, value});
  }

  Name Initializer(Name name, CaseTensor tensor) {
    tensor.constant = true;
    outer_.AddInput(name, DeclaredType::Exactly(tensor.type));
    data_[name] = std::move(tensor);
    return name;
  }
  Name Filled(char letter, Dims dims, FillRule rule = FillRule::kUniform) {
    return Initializer(NewName(letter),
                       {SmallType(dtype_, std::move(dims)), {rule, random_.Between(0, 999)}});
  }
  // The elements are those of `pattern`, repeated.
  Name Stated(char letter, DType dtype, Dims dims, std::vector<double> pattern) {
    const TensorType type = SmallType(dtype, std::move(dims));
    for (size_t i = 0; std::ssize(pattern) < type.elements(); ++i) pattern.push_back(pattern[i]);
    pattern.resize(type.elements());
    return Initializer(NewName(letter),
                       {.type = type, .literal = FromDoubles(type, pattern).value()});
  }
  Name Deviation() { return Filled('c', {width_}, FillRule::kPositive); }

  // Often returns a weight that another layer uses too.
  Name Shared(Dims dims) {
    Names& made = shared_[{dtype_, dims}];
    if (!made.empty() && random_.OneIn(3)) return random_.Pick(made);
    return made.emplace_back(Filled('w', std::move(dims)));
  }
  Name Vector() { return Shared({width_}); }

  Name Input(DType dtype, Dims dims, FillRule rule) {
    dims.insert(dims.begin(), batch_);
    const TensorType type = SmallType(dtype, dims);
    DeclaredType declared = DeclaredType::Exactly(type);
    if (has_open_batch_) declared.dims->front() = {.symbol = "N"};
    Name name = NewName('x');
    outer_.AddInput(name, declared);
    data_[name] = {type, {rule}};
    return name;
  }

  // The tokens are from 0 to 2, or from -8 to 8.
  Name Embedding() {
    const DType index_type = random_.OneOf({DType::kInt32, DType::kInt64});
    const FillRule rule = random_.OneOf({FillRule::kTies, FillRule::kUniform});
    const Name table = Filled('w', {rule == FillRule::kTies ? random_.Between(3, 5) : 9, width_});
    const auto look_up = [&](Dims dims) {
      Attributes attributes;
      if (random_.OneIn(2)) attributes["axis"] = random_.OneOf<int64_t>({0, -2});
      return Op("Gather", {table, Input(index_type, std::move(dims), rule)}, attributes);
    };
    if (random_.OneIn(3))
      return Op("MatMul", {Op("Flatten", {look_up({2})}), Shared({2 * width_, width_})});
    Name rows = look_up({});
    if (random_.OneIn(4))
      rows = Op("Add", {rows, random_.OneIn(2) ? look_up({}) : Op("ReduceMean", {table})});
    return Op("MatMul", {rows, Shared({width_, width_})});
  }

  // An input, what may or may not be its normalization, and the first matrix product.
  Name Features() {
    Name x = Input(dtype_, {width_}, FillRule::kUniform);
    switch (random_.Index(12)) {
      case 0:
        x = Op("Sub", {x, Filled('c', {width_})});
        if (!random_.OneIn(3)) x = Op(random_.OneOf({"Div", "Mul"}), {x, Deviation()});
        break;
      case 1:
        x = Op("Div", {x, Deviation()});
        break;
      case 2:
        x = Commuted("Mul", {x, Deviation()});
        [[fallthrough]];
      case 3:
        x = Commuted("Add", {x, Filled('c', {width_})});
        break;
      case 4:
        x = Commuted("Add", {x, Filled('w', {width_}, FillRule::kZeros)});
        break;
      case 5:
        x = Commuted("Mul", {x, Stated('w', dtype_, {width_}, {1, random_.OneOf({1.0, -0.5})})});
        break;
      case 6:
        x = Op("Tanh", {Commuted("Mul", {x, Filled('w', {width_}, FillRule::kPositive)})});
        break;
      case 7:
        if (!has_open_batch_) x = Commuted("Add", {x, Filled('w', {batch_, width_})});
        break;
      default:
        break;
    }
    if (random_.OneIn(6)) x = Op(random_.OneOf({"Identity", "Flatten"}), {x});
    return Op("MatMul", {x, Shared({width_, width_})});
  }

  Name Layer(const Name& x) {
    using Self = PlainModelDrawer;
    const auto layer =
        random_.OneOf({&Self::Dense, &Self::Dense, &Self::Activate, &Self::BatchNorm,
                       &Self::BatchNorm, &Self::Dropout, &Self::Dropout, &Self::Assignment,
                       &Self::Constants, &Self::Constants, &Self::ControlFlow, &Self::ChangeType});
    return (this->*layer)(x);
  }

  Name Dense(const Name& x) {
    if (random_.OneIn(3)) return Commuted(random_.OneOf({"Add", "Mul"}), {x, Vector()});
    if (!random_.OneIn(4)) return Op("Add", {Op("MatMul", {x, Shared({width_, width_})}), x});
    // Columns are gathered, so the gradient is dense.
    const Name columns = Stated('u', DType::kInt64, {width_}, {2, 0, -1});
    const Name table = Filled('w', {width_, 3});
    return Op("MatMul",
              {x, Op("Gather", {table, columns}, {{"axis", random_.OneOf<int64_t>({1, -1})}})});
  }

  Name Activate(const Name& x) { return Op(random_.OneOf({"Tanh", "Sigmoid", "Relu"}), {x}); }

  // Two nodes may share their running statistics, and then update them in turn.
  Name BatchNorm(const Name& x) {
    const bool is_image = width_ == 4 && random_.OneIn(2);
    const Dims channels = {is_image ? 2 : width_};
    Names& statistics = statistics_[{dtype_, channels}];
    if (statistics.empty() || !random_.OneIn(3))
      statistics = {Filled('u', channels), Filled('u', channels, FillRule::kPositive)};
    Attributes attributes;
    if (random_.OneIn(2)) attributes["momentum"] = random_.OneOf({0.0F, 0.6F, 1.0F});
    if (random_.OneIn(2)) attributes["epsilon"] = random_.OneOf({1e-2F, 0.5F});
    Names outputs = {NewName('v')};
    if (opset_ >= 14 && random_.OneIn(3)) {
      attributes["training_mode"] = int64_t{1};
      outputs.insert(outputs.end(), {NewName('v'), NewName('v')});
    }
    const Name input =
        is_image ? Op("Reshape", {x, Stated('u', DType::kInt64, {4}, {0, 2, 1, 2})}) : x;
    builder_->AddNode("BatchNormalization",
                      {input, Shared(channels), Shared(channels), statistics[0], statistics[1]},
                      outputs, std::move(attributes));
    return is_image ? Op("Flatten", {outputs[0]}) : outputs[0];
  }

  // A weight of 160 elements has a mask that is long enough to tell chance from a repeat.
  Name Dropout(const Name& x) {
    const bool drops_weight = has_open_batch_ || random_.OneIn(2);
    const Dims dims = drops_weight ? Dims{160} : Dims{batch_, width_};
    Names inputs = {drops_weight ? Shared(dims) : x};
    Attributes attributes;
    if (const float ratio = random_.OneOf({0.0F, 0.25F, 0.25F, 0.5F, 0.75F}); ratio != 0.5F) {
      if (opset_ < 12) attributes["ratio"] = ratio;
      if (opset_ >= 12) inputs.push_back(Stated('u', DType::kFloat32, {}, {ratio}));
      if (opset_ >= 12 && random_.OneIn(2))
        inputs.push_back(Stated('u', DType::kBool, {}, {random_.OneOf({0.0, 1.0})}));
    }
    if (opset_ >= 12 && random_.OneIn(3)) attributes["seed"] = random_.OneOf<int64_t>({1, 7});
    const Name y = NewName('v'), mask = NewName('v');
    builder_->AddNode("Dropout", inputs, {y, mask}, std::move(attributes));
    const TensorType record_type = SmallType(DType::kInt32, dims);
    const Name record =
        Initializer(absl::StrCat(y, kMaskRecordSuffix), {record_type, {FillRule::kZeros}});
    Name bits = Cast(mask, DType::kInt32);
    if (depth_ > 0) {
      // The outer node is added after its subgraphs, so this comes before it.
      const Name ones = Initializer(NewName('u'), {record_type, {FillRule::kConstant}});
      outer_.AddNode(std::string(kAssignOp), {record, ones}, {NewName('v')});
      bits = Op("Add", {Op("Add", {record, record}), bits});
    }
    Assign(record, bits);
    return drops_weight ? Op("Mul", {x, Op("ReduceMean", {y})}) : y;
  }

  // The weight is read before or after it is assigned, or both.
  Name Assignment(const Name& x) {
    if (random_.OneIn(3) && depth_ == 0) {
      Assign(Filled('u', {1, 1}), Op("ReduceMean", {x}));
      return x;
    }
    const Name weight = Vector();
    const bool is_read_before = random_.OneIn(2);
    Name y = is_read_before ? Op("Mul", {x, weight}) : x;
    for (int times = random_.OneOf({1, 1, 2}); times > 0; --times)
      Assign(weight, Op("Tanh", {weight}));
    return is_read_before && random_.OneIn(2) ? y : Op("Add", {y, weight});
  }

  Name Root() {
    const Name epsilon = Stated('c', dtype_, {1}, {random_.OneOf({1e-3, 1e-5})});
    return Op("Sqrt", {Commuted("Add", {Deviation(), epsilon})});
  }

  // The constants that a model may have anywhere, and weights that resemble them.
  Name Constants(const Name& x) {
    switch (random_.Index(9)) {
      case 0:
        return Op("Div",
                  {Op("Sub", {x, Filled('c', {width_})}), random_.OneIn(2) ? Deviation() : Root()});
      case 1: {
        const Name scale = Op("Div", {Filled('w', {width_}), Root()});
        const Name product = Commuted("Mul", {Filled('c', {width_}), scale});
        return Op("Add", {Op("Mul", {x, scale}), Op("Sub", {Filled('w', {width_}), product})});
      }
      case 2:
        return Commuted("Mul", {x, Stated('c', dtype_, {width_}, {1, 0})});
      case 3: {
        const Name mask = Stated('c', dtype_, {width_}, {0, random_.OneOf({-100.0, -1000.0}), 0});
        return Op("Softmax", {Commuted("Add", {x, mask})});
      }
      case 4:
        return Op("Pow",
                  {Op("Sigmoid", {x}), Stated('c', dtype_, {1}, {random_.OneOf({2.0, 1.5})})});
      case 5:
        return Commuted("Mul", {x, Filled('s', {}, FillRule::kNonzero)});
      case 6:
        return Op("Tanh", {Commuted("Add", {x, Stated('w', dtype_, {1}, {1e-4})})});
      case 7:
        return Commuted("Add", {x, Stated('w', dtype_, {width_}, {1, 0})});
      default:
        return Op("Tanh", {Op("Sub", {x, Filled('w', {width_})})});
    }
  }

  // Adds layers on `x` to `inner`, and makes their result its last output.
  Subgraph Body(GraphBuilder inner, Name x) {
    GraphBuilder* const outer = std::exchange(builder_, &inner);
    ++depth_;
    for (int layers = random_.OneOf({1, 1, 2}); layers > 0; --layers) x = Layer(x);
    inner.AddOutput(Op(random_.OneOf({"Identity", "Tanh"}), {x}), DeclaredType{dtype_});
    --depth_;
    builder_ = outer;
    return std::make_shared<const Graph>(inner.Build());
  }

  // An If takes its branches in turn, since the model flips the condition.
  Name ControlFlow(const Name& x) {
    if (depth_ > (random_.OneIn(4) ? 1 : 0)) return Dropout(x);
    if (random_.OneIn(2)) {
      const Name condition = Stated('u', DType::kBool, {}, {random_.OneOf({0.0, 1.0})});
      Assign(condition, Op("Not", {condition}));
      const Subgraph first = Body(GraphBuilder(opset_, NewName('g')), x);
      const Subgraph second = Body(GraphBuilder(opset_, NewName('g')), x);
      return Op("If", {condition}, {{"then_branch", first}, {"else_branch", second}});
    }
    const DeclaredType truth = DeclaredType::Exactly(SmallType(DType::kBool, {}));
    const Name going = NewName('v'), goes_on = NewName('v'), state = NewName('v');
    GraphBuilder body(opset_, NewName('g'));
    body.AddInput(NewName('v'), DeclaredType::Exactly(SmallType(DType::kInt64, {})))
        .AddInput(going, truth)
        .AddInput(state, {dtype_})
        .AddNode("Identity", {going}, {goes_on})
        .AddOutput(goes_on, truth);
    const Name trips = Stated('u', DType::kInt64, {}, {random_.OneOf({0.0, 1.0, 2.0, 2.0, 3.0})});
    return Op("Loop", {trips, "", x}, {{"body", Body(std::move(body), state)}});
  }

  // Weights cannot be halves, but the values between them can.
  Name ChangeType(const Name& x) {
    if (depth_ > 0) return BatchNorm(x);
    if (random_.OneIn(3) && opset_ >= 13)
      return Cast(Op("Tanh", {Cast(x, random_.OneOf({DType::kFloat16, DType::kBFloat16}))}),
                  dtype_);
    dtype_ = dtype_ == DType::kFloat32 ? DType::kFloat64 : DType::kFloat32;
    return Cast(x, dtype_);
  }

  Random& random_;
  const int opset_ = random_.OneOf({11, 13, 15, 22});
  const int64_t batch_ = random_.Between(2, 4);
  const bool has_open_batch_ = random_.OneIn(2);
  const int64_t width_ = random_.Between(2, 4);
  DType dtype_ = random_.OneOf({DType::kFloat32, DType::kFloat64});
  GraphBuilder outer_{opset_, "g"};
  GraphBuilder* builder_ = &outer_;  // Of the graph or subgraph that gets the next node.
  int depth_ = 0;
  int count_ = 0;
  ByName<CaseTensor> data_;
  std::map<std::pair<DType, Dims>, Names> shared_;
  std::map<std::pair<DType, Dims>, Names> statistics_;
};

}  // namespace

CaseGraph DrawPlainModel(Random& random) { return PlainModelDrawer(random).Draw(); }

}  // namespace temper
