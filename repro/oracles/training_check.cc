#include "repro/oracles/training_check.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"

#include "repro/oracles/reference_optimizer.h"
#include "repro/oracles/test_data.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

std::string DocumentedSlotName(std::string_view slot, std::string_view weight) {
  return absl::StrCat("optimizer/", slot, "/", weight);
}

// Checks the update of one trained weight, and returns a description of the first wrong element.
// The allowed error is how far the update moves when its operands move within their own errors.
std::string FindWrongUpdate(const std::string& name, const OptimizerOptions& options,
                            const PlainOutcome& plain, const Checkpoint& before,
                            const Checkpoint& after) {
  const TensorType& type = before.tensors.at(name).type();
  const double epsilon = type.dtype() == DType::kFloat32 ? std::numeric_limits<float>::epsilon()
                                                         : std::numeric_limits<double>::epsilon();
  const double rounding = options.kind == OptimizerOptions::Kind::kFtrl ? 1e-14 : 16 * epsilon;
  const Estimate &weight = plain.weights.at(name), &gradient = plain.gradients.at(name);
  std::vector<OptimizerElement> old(type.elements()), seen(type.elements());
  std::vector<OptimizerSlot> parts = DocumentedSlots(options);
  parts.push_back({"", &OptimizerElement::weight});
  for (const auto& [slot, member] : parts) {
    const std::string key = slot.empty() ? name : DocumentedSlotName(slot, name);
    for (size_t i = 0; const double x : ToDoubles(before.tensors.at(key))) old[i++].*member = x;
    for (size_t i = 0; const double x : ToDoubles(after.tensors.at(key))) seen[i++].*member = x;
  }
  const auto rows = plain.rows.find(name);
  for (int64_t i = 0; i < type.elements(); ++i) {
    const bool is_skipped = rows != plain.rows.end() && SkipsUnlistedRows(options) &&
                            !rows->second.contains(i / type.Extent(1, type.rank()));
    const auto update = [&](double weight_shift, double gradient_shift, double rounding_shift) {
      OptimizerElement start = old[i];
      start.weight = weight.values[i] + weight_shift * weight.error;
      return is_skipped ? start
                        : UpdatedElement(options, start,
                                         gradient.values[i] + gradient_shift * gradient.error,
                                         after.progress.step, rounding_shift * rounding);
    };
    const OptimizerElement expected = update(0, 0, 0);
    // An optimizer that divides by the gradient's size moves farthest where that is least.
    const double toward_zero =
        gradient.error > 0 ? std::clamp(-gradient.values[i] / gradient.error, -1.0, 1.0) : 0;
    const std::array others = {
        update(1, 0, 0),  update(0, 1, 0),
        update(0, -1, 0), update(0, 0, 1),
        update(0, 0, -1), update(0, std::abs(toward_zero) < 1 ? toward_zero : 0, 0)};
    for (const auto& [slot, member] : parts) {
      double sizes = std::abs(old[i].*member) + std::abs(expected.*member);
      if (slot.empty()) sizes += options.learning_rate + std::abs(old[i].velocity);
      double allowed = 64 * epsilon * sizes + std::numeric_limits<float>::min();
      for (const OptimizerElement& other : others)
        allowed += 2 * std::abs(other.*member - expected.*member);
      // A slot may have overflowed in an earlier training step.
      if (!std::isfinite(allowed) || std::abs(seen[i].*member - expected.*member) <= allowed)
        continue;
      return absl::StrFormat(
          "element %d of '%s' went from %.12g to %.12g; expected %.12g within %.3g, for the "
          "gradient %.12g",
          i, slot.empty() ? name : DocumentedSlotName(slot, name), old[i].*member, seen[i].*member,
          expected.*member, allowed, gradient.values[i]);
    }
  }
  return "";
}

}  // namespace

std::vector<std::string> TrainedIn(const Graph& model, const Checkpoint& state) {
  std::vector<std::string> trained;
  for (const Value& value : model.values) {
    const auto is_its_slot = [&](const auto& entry) {
      return entry.first.starts_with("optimizer/") && entry.first.ends_with("/" + value.name);
    };
    if (value.constant.present() && std::ranges::any_of(state.tensors, is_its_slot))
      trained.push_back(value.name);
  }
  return trained;
}

Checkpoint InitialStateLike(const Graph& model, const TrainerOptions& options,
                            const Checkpoint& state) {
  Checkpoint initial = {
      .optimizer =
          std::string(OptimizerOptions::kKindNames[static_cast<size_t>(options.optimizer.kind)]),
      .progress = {.seed = options.seed},
      .origin = options.origin};
  initial.origin["model"] = state.origin.contains("model") ? state.origin.at("model") : "a digest";
  for (const Value& value : model.values) {
    if (value.constant.present() && state.tensors.contains(value.name))
      initial.tensors[value.name] = value.constant;
  }
  const OptimizerElement start = {.accumulator = options.optimizer.initial_accumulator};
  for (const std::string& name : TrainedIn(model, state)) {
    const TensorType type = initial.tensors[name].type();
    for (const auto& [slot, member] : DocumentedSlots(options.optimizer))
      initial.tensors[DocumentedSlotName(slot, name)] =
          FromDoubles(type, std::vector(type.elements(), start.*member)).value();
  }
  return initial;
}

std::string FindStateDifference(const Checkpoint& expected, const Checkpoint& actual) {
  const auto summary = [](const Checkpoint& state) {
    std::string text =
        absl::StrCat(state.optimizer, ", step ", state.progress.step, ", seed ",
                     state.progress.seed, ", position ", state.progress.data_position);
    for (const auto& [name, origin] : state.origin) absl::StrAppend(&text, ", ", name, "=", origin);
    for (const auto& [name, tensor] : state.tensors) absl::StrAppend(&text, ", ", name);
    return text;
  };
  if (summary(expected) != summary(actual))
    return absl::StrCat("it has ", summary(actual), "; expected ", summary(expected));
  for (const auto& [name, tensor] : expected.tensors) {
    if (tensor == actual.tensors.at(name)) continue;
    return absl::StrCat(
        "'", name, "': ",
        FindDifference(tensor, actual.tensors.at(name), {0, 0}).value_or("some bits differ"));
  }
  return "";
}

std::optional<Finding> CheckTrainingStep(const Graph& model, const OptimizerOptions& options,
                                         const PlainOutcome& plain, const Checkpoint& before,
                                         const Checkpoint& after, double loss) {
  if (std::string wrong = FindOutlier(plain.loss, {&loss, 1}); !wrong.empty())
    return Finding{"trainer: wrong loss", std::move(wrong)};
  const std::vector<std::string> trained = TrainedIn(model, before);
  for (const Value& value : model.values) {
    if (!value.constant.present()) continue;
    if (std::ranges::count(trained, value.name) > 0) {
      if (std::string wrong = FindWrongUpdate(value.name, options, plain, before, after);
          !wrong.empty())
        return Finding{absl::StrCat("wrong-update: ", options.name()), std::move(wrong)};
      continue;
    }
    const auto held = after.tensors.find(value.name);
    const std::string wrong =
        FindOutlier(plain.weights.at(value.name),
                    ToDoubles(held != after.tensors.end() ? held->second : value.constant));
    if (!wrong.empty())
      return Finding{"trainer: wrong assignment", absl::StrCat("'", value.name, "': ", wrong)};
  }
  return std::nullopt;
}

std::optional<Finding> MaskHistory::Add(const TrainingProgress& progress, const PlainMask& mask) {
  constexpr double kLogOfChance = -45;
  const auto wrong = [&](std::string_view problem) {
    return Finding{"trainer: wrong mask", absl::StrCat("the mask of '", mask.node, "' in step ",
                                                       progress.step + 1, " ", problem)};
  };
  const auto [entry, is_new] =
      masks_.try_emplace({progress.seed, progress.step, mask.node, mask.execution}, mask);
  if (!is_new) {
    if (entry->second.ratio != mask.ratio || entry->second.kept == mask.kept) return std::nullopt;
    return wrong("differs from the one that the same seed and step gave before");
  }
  const auto size = static_cast<double>(mask.kept.size());
  for (const auto& [key, other] : masks_) {
    const double agreement = mask.ratio * other.ratio + (1 - mask.ratio) * (1 - other.ratio);
    if (key != entry->first && other.kept == mask.kept && size * std::log(agreement) < kLogOfChance)
      return wrong("equals that of another seed, step, node or iteration");
  }
  // This is Hoeffding's bound, over all masks so far.
  elements_ += size;
  excess_dropped_ += static_cast<double>(std::ranges::count(mask.kept, false)) - mask.ratio * size;
  if (-2 * excess_dropped_ * excess_dropped_ / elements_ < kLogOfChance)
    return wrong("drops a share that is far from its ratio");
  return std::nullopt;
}

}  // namespace temper
