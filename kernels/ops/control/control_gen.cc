#include "kernels/testing/generator.h"

// The shapes of the outputs never depend on data, so that further nodes can be built on them.
namespace temper {
namespace {

// ONNX's shape inference cannot handle every body in older opsets.
constexpr int kFirstOpset = 11;

TensorType ScalarOf(DType dtype) { return TensorType().With(dtype); }

// Adds the subject, and often further states, as inputs of the node and as inputs and outputs of
// its body. Returns how many states there are.
int AddStates(NodeDraft& draft) {
  Random& random = draft.random;
  const int states = random.OneOf({1, 1, 2, 3, 4});
  for (int state = 0; state < states; ++state) {
    TensorType type = draft.subject;
    if (state == 0) {
      draft.AddSubject();
    } else {
      if (!random.OneIn(3)) type = SmallType(type.dtype(), Dims(random.Index(3), 1 + state));
      if (random.OneIn(6)) type = type.With(random.OneOf({DType::kFloat32, DType::kInt64}));
      draft.inputs.push_back({DraftInput::Kind::kOperand, type});
    }
    draft.bodies.inputs.push_back(type);
    draft.bodies.outputs.push_back(type);
  }
  return states;
}

bool DrawIf(NodeDraft& draft) {
  draft.inputs.push_back({DraftInput::Kind::kOperand, ScalarOf(DType::kBool)});
  draft.bodies = {.attributes = {"then_branch", "else_branch"},
                  .outputs = {draft.subject},
                  .free_outputs = draft.random.Index(3)};
  draft.outputs = 1 + draft.bodies.free_outputs;
  return draft.opset >= kFirstOpset;
}

bool DrawLoop(NodeDraft& draft) {
  Random& random = draft.random;
  const TensorType condition = ScalarOf(DType::kBool);
  const bool may_end_early = random.OneIn(3);
  draft.AddLiteral(SmallTensor(DType::kInt64, {}, {random.OneOf({0.0, 1.0, 2.0, 2.0, 3.0})}));
  if (may_end_early || random.OneIn(2)) {
    draft.AddLiteral(SmallTensor(DType::kBool, {}, {random.OneIn(8) ? 0.0 : 1.0}));
  } else {
    draft.AddAbsent();
  }
  draft.bodies = {.attributes = {"body"},
                  .inputs = {ScalarOf(DType::kInt64), condition},
                  .outputs = {condition},
                  .free_outputs = may_end_early ? 0 : random.Index(3)};
  if (!may_end_early) draft.bodies.passed_on = 1;
  draft.outputs = AddStates(draft) + draft.bodies.free_outputs;
  return draft.opset >= kFirstOpset;
}

// The node scans one or two short sequences of its own, and carries the subject as its first state.
bool DrawScan(NodeDraft& draft) {
  Random& random = draft.random;
  const TensorType slice =
      random.OneIn(2) ? draft.subject
                      : SmallType(draft.subject.dtype(), draft.Broadcastable(draft.subject.dims()));
  const int64_t length = random.OneOf({0, 1, 2, 2, 3, 3}), sequences = random.OneOf({1, 1, 2});
  draft.bodies = {.attributes = {"body"}, .free_outputs = random.Index(3)};
  draft.outputs = AddStates(draft) + draft.bodies.free_outputs;
  Dims axes, directions;
  for (int64_t i = 0; i < sequences; ++i) {
    const int axis = random.Index(slice.rank() + 1);
    Dims sequence = slice.dims();
    sequence.insert(sequence.begin() + axis, length);
    draft.AddOperand(sequence);
    draft.bodies.inputs.push_back(slice);
    axes.push_back(draft.Spell(axis, slice.rank() + 1));
    directions.push_back(random.Between(0, 1));
  }
  draft.Set("num_scan_inputs", sequences);
  draft.SetOrDefault("scan_input_axes", axes, Dims(sequences, 0));
  draft.SetOrDefault("scan_input_directions", directions, Dims(sequences, 0));
  for (const auto& [name, other] :
       {std::pair("scan_output_axes", -1), {"scan_output_directions", 1}}) {
    Dims values(draft.bodies.free_outputs);
    for (int64_t& value : values) value = random.OneIn(3) ? 0 : other;
    if (!values.empty() && random.OneIn(2)) draft.Set(name, values);
  }
  return draft.opset >= kFirstOpset;
}

}  // namespace

void RegisterControlGen(Generators& generators) {
  generators.push_back({.op = "If", .draw = DrawIf, .is_source = true, .frequency = 2});
  generators.push_back(
      {.op = "Loop", .draw = DrawLoop, .pinned_inputs = 0b11, .is_source = true, .frequency = 2});
  generators.push_back({.op = "Scan", .draw = DrawScan, .frequency = 1});
}

}  // namespace temper
