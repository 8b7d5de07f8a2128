#include <algorithm>
#include <numeric>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/recurrent/recurrent.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// Runs one sequence of the batch in one direction.
class Cell {
 public:
  Cell(const RecurrentParams& p, const RealArgs& args, int64_t direction, int64_t row)
      : p_(p), args_(args), direction_(direction), row_(row), hidden_(p.hidden), memory_(p.hidden) {
    for (int64_t unit = 0; unit < p.hidden; ++unit) {
      hidden_[unit] = Optional(kInitialHidden, StateOffset() + unit);
      memory_[unit] = Optional(kInitialMemory, StateOffset() + unit);
    }
  }

  // The outputs of time steps beyond `length` stay zero.
  void Run(int64_t length) {
    const int64_t ways = std::ssize(p_.backwards);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t step = p_.backwards[direction_] ? length - 1 - i : i;
      x_ = args_.in[0].subspan(
          (p_.batch_first ? row_ * p_.steps + step : step * p_.batch + row_) * p_.inputs,
          p_.inputs);
      hidden_ = p_.gates == 3 ? NextOfGru() : NextOfRnnOrLstm();
      const int64_t slot = p_.batch_first ? (row_ * p_.steps + step) * ways + direction_
                                          : (step * ways + direction_) * p_.batch + row_;
      if (args_.wants(0)) std::ranges::copy(hidden_, &args_.out[0][slot * p_.hidden]);
    }
    if (args_.wants(1)) std::ranges::copy(hidden_, &args_.out[1][StateOffset()]);
    if (args_.wants(2)) std::ranges::copy(memory_, &args_.out[2][StateOffset()]);
  }

 private:
  static constexpr size_t kBias = 3, kInitialHidden = 5, kInitialMemory = 6, kPeepholes = 7;

  double Optional(size_t input, int64_t offset) const {
    return input < args_.in.size() && !args_.in[input].empty() ? args_.in[input][offset] : 0;
  }
  int64_t StateOffset() const {
    return (p_.batch_first ? row_ * std::ssize(p_.backwards) + direction_
                           : direction_ * p_.batch + row_) *
           p_.hidden;
  }
  // Returns a row of W (side 0) or of R (side 1) times `vector`, plus that row's bias.
  double Affine(int side, int64_t gate, int64_t unit, std::span<const double> vector) const {
    const std::span<const double> weights = args_.in[1 + side].subspan(
        ((direction_ * p_.gates + gate) * p_.hidden + unit) * vector.size());
    return std::inner_product(
        vector.begin(), vector.end(), weights.begin(),
        Optional(kBias, ((direction_ * 2 + side) * p_.gates + gate) * p_.hidden + unit));
  }
  double Gate(int64_t gate, int64_t unit) const {
    return Affine(0, gate, unit, x_) + Affine(1, gate, unit, hidden_);
  }
  const RecurrentParams::Function& FunctionAt(int64_t index) const {
    return p_.functions[direction_ * (p_.functions.size() / p_.backwards.size()) + index];
  }
  double Activated(int64_t index, double x) const {
    return FunctionAt(index)(std::clamp(x, -p_.clip, p_.clip));
  }

  // The gates are update, reset and candidate.
  std::vector<double> NextOfGru() const {
    std::vector<double> reset(p_.hidden), kept(p_.hidden), next(p_.hidden);
    for (int64_t unit = 0; unit < p_.hidden; ++unit) {
      reset[unit] = Activated(0, Gate(1, unit));
      kept[unit] = reset[unit] * hidden_[unit];
    }
    for (int64_t unit = 0; unit < p_.hidden; ++unit) {
      const double update = Activated(0, Gate(0, unit));
      const double past = p_.resets_after_product ? reset[unit] * Affine(1, 2, unit, hidden_)
                                                  : Affine(1, 2, unit, kept);
      next[unit] =
          (1 - update) * Activated(1, Affine(0, 2, unit, x_) + past) + update * hidden_[unit];
    }
    return next;
  }

  std::vector<double> NextOfRnnOrLstm() {
    std::vector<double> next(p_.hidden);
    for (int64_t unit = 0; unit < p_.hidden; ++unit)
      next[unit] = p_.gates == 1 ? Activated(0, Gate(0, unit)) : StepLstm(unit);
    return next;
  }

  // The gates are input, output, forget and candidate.
  double StepLstm(int64_t unit) {
    double& memory = memory_[unit];
    const auto peeping = [&](int64_t gate) {
      const double peephole = Optional(kPeepholes, (direction_ * 3 + gate) * p_.hidden + unit);
      return Activated(0, Gate(gate, unit) + (peephole != 0 ? peephole * memory : 0));
    };
    const double input = peeping(0);
    memory =
        (p_.couples_gates ? 1 - input : peeping(2)) * memory + input * Activated(1, Gate(3, unit));
    return peeping(1) * FunctionAt(2)(memory);
  }

  const RecurrentParams& p_;
  const RealArgs& args_;
  const int64_t direction_, row_;
  std::span<const double> x_;
  std::vector<double> hidden_, memory_;
};

KernelOr PrepareRecurrent(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<RecurrentParams>(),
                              ragged = request.has_input(4)](const RealArgs& args) {
    for (int64_t row = 0; row < p.batch; ++row) {
      const int64_t length = ragged ? static_cast<int64_t>(args.in[4][row]) : p.steps;
      if (length < 0 || length > p.steps)
        return Invalid("a sequence length is ", length, "; expected 0 to ", p.steps);
      for (int64_t direction = 0; direction < std::ssize(p.backwards); ++direction)
        Cell(p, args, direction, row).Run(length);
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterRecurrentRef(Registry& registry) {
  for (const char* op : {"RNN", "GRU", "LSTM"}) registry.AddReference(op, PrepareRecurrent);
}

}  // namespace temper
