#include "kernels/ops/norm/batch_moments.h"
#include "kernels/ops/norm/batch_norm.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

// Builds the gradients of a BatchNormalization. It views the input with its channels on axis 1, and
// casts the vectors to the type that the kernels take.
class BatchNormView {
 public:
  BatchNormView(Backward& g, const BatchNormParams& params)
      : g_(g),
        p_(params),
        statistics_(StatisticsOf(g.type(0).dtype())),
        count_(g.type(0).elements() / p_.channels),
        dims_(p_.per_channel && g.type(0).rank() > 1 ? g.type(0).dims()
                                                     : Dims{count_, p_.channels}),
        x_(g.Reshape(g.x(), dims_)),
        dy_(g.Reshape(g.dy(), dims_)),
        kept_(dims_.size(), 1) {
    kept_[1] = p_.channels;
  }

  void Frozen() {
    const Term zeros = g_.Filled(statistics_, {p_.channels}, 0), scale = Vector(g_.x(1)),
               variance = Vector(g_.x(4));
    if (g_.wants(0))
      g_.Set(0, g_.Op("BatchNormalization", {dy_, scale, zeros, zeros, variance}, Epsilon()));
    const Term inverse = 1 / Apply("Sqrt", variance + p_.epsilon);
    const Term bias_gradient = Vector(g_.SumTo(dy_, kept_));
    const Term scale_gradient = Vector(g_.SumTo(dy_ * (x_ - Spread(g_.x(3))), kept_)) * inverse;
    g_.Set(1, scale_gradient);
    g_.Set(2, bias_gradient);
    if (g_.wants(3)) g_.Set(3, bias_gradient * scale * inverse * -1);
    if (g_.wants(4)) g_.Set(4, scale_gradient * scale * inverse * inverse * -0.5);
  }

  void Training() {
    const std::vector<Term> moments = g_.Ops(kChannelMomentsOp, {x_}, 2);
    std::vector<Term> gradients = g_.Ops(
        kBatchNormBackwardOp, {x_, dy_, Vector(g_.x(1)), moments[0], moments[1]}, 3, Epsilon());
    // The further outputs are the running mean and variance, and then the batch's own.
    for (size_t output = 1; output < g_.node.outputs.size(); ++output) {
      if (!g_.has_dy(output)) continue;
      const bool is_running = output <= 2;
      if (is_running) g_.Set(output + 2, g_.dy(output) * p_.momentum);
      const Term share = Spread(g_.dy(output)) *
                         ((is_running ? 1 - p_.momentum : 1) / static_cast<double>(count_));
      gradients[0] =
          gradients[0] + (output % 2 == 1 ? share : (x_ - Spread(moments[0])) * share * 2);
    }
    for (size_t input = 0; input < gradients.size(); ++input) g_.Set(input, gradients[input]);
  }

 private:
  Term Vector(Term term) { return g_.Cast(g_.Reshape(term, {p_.channels}), statistics_); }
  Term Spread(Term vector) { return g_.Cast(g_.Reshape(vector, kept_), g_.type(0).dtype()); }
  Attributes Epsilon() const { return {{"epsilon", static_cast<float>(p_.epsilon)}}; }

  Backward& g_;
  const BatchNormParams p_;
  const DType statistics_;
  const int64_t count_;
  const Dims dims_;
  const Term x_, dy_;
  Dims kept_;
};

void SetGradients(Backward& g, const BatchNormParams& params) {
  if (g.type(0).empty()) return;
  BatchNormView view(g, params);
  params.training ? view.Training() : view.Frozen();
}

void TrainingGradient(Backward& g) {
  const absl::StatusOr<Resolved> resolved = ResolveAsOnnx(g, g.registry());
  resolved.ok() ? SetGradients(g, std::any_cast<BatchNormParams>(resolved->params))
                : g.Fail(resolved.status());
}

}  // namespace

void RegisterBatchNormGrad(Registry& registry) {
  registry.AddGradient(
      "BatchNormalization",
      {[](Backward& g) { SetGradients(g, g.params<BatchNormParams>()); }, /*all_outputs=*/true});
  registry.AddGradient(kBatchNormOp, {TrainingGradient, /*all_outputs=*/true});
}

}  // namespace temper
