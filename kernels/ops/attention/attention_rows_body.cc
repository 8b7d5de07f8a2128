#include "kernels/ops/attention/attention_rows_body.h"

#include "kernels/ops/softmax/softmax_body.h"

namespace temper {
namespace {

// What a team knows of its row.
class AttentionRow {
 public:
  TEMPER_HOST_DEVICE AttentionRow(const ElementOperands& operands, const AttentionBodyParams& p,
                                  int64_t index)
      : operands_(operands),
        p_(p),
        floats_(&ElementAt<float>(operands.out[1], index * p.row_floats)) {
    p.rows.Locate(p.first_row + index, first_);
  }

  TEMPER_HOST_DEVICE float* floats() const { return floats_; }
  TEMPER_HOST_DEVICE int64_t first(AttentionBodyParams::Array array) const { return first_[array]; }

  // Calls `store` with each key and its weight. `product` gives the key's product with the query.
  template <typename Product, typename Store>
  TEMPER_HOST_DEVICE void Weigh(const Team& team, Product product, Store store) const {
    // Each key stays with one thread, which replaces its score by the power.
    const float shift = SoftmaxShift(team, p_.keys, [&](int64_t key) {
      return floats_[key] = Masked(key, product(key) * p_.scale);
    });
    const auto sum = static_cast<float>(
        team.Sum(p_.keys, [&](int64_t key) { return floats_[key] = expf(floats_[key] - shift); }));
    // The weights are NaN if the sum is, and also if every score is -infinity.
    const bool is_zero = p_.zeroes_nan && !(sum > 0);
    const float inverse = 1 / sum;
    team.ForEach(p_.keys, [&](int64_t key) { store(key, is_zero ? 0 : floats_[key] * inverse); });
  }

 private:
  TEMPER_HOST_DEVICE float Masked(int64_t key, float score) const {
    using Kind = AttentionParams::Mask::Kind;
    for (int i = 0; i < kMaxGpuMasks; ++i) {
      if (i >= p_.mask_count) break;
      const AttentionParams::Mask& mask = p_.masks[i];
      const GpuArray& array = operands_.in[3 + i];
      const int64_t offset =
          first_[AttentionBodyParams::kFirstMask + i] + key * mask.layout.column_stride;
      if (mask.kind == Kind::kAdd) {
        score += LoadFloat(array, offset);
        continue;
      }
      const bool holds = ElementAt<uint8_t>(array, offset) != 0;
      const float chosen = holds ? mask.if_true : mask.if_false;
      if (mask.kind == Kind::kAddEither) {
        score += chosen;
      } else if (holds != (mask.kind == Kind::kKeepIfTrue)) {
        score = chosen;
      }
    }
    return score;
  }

  const ElementOperands& operands_;
  const AttentionBodyParams& p_;
  float* floats_;
  int64_t first_[AttentionBodyParams::kArrays] = {};
};

TEMPER_HOST_DEVICE void WeighScoresOfRow(const ElementOperands& operands,
                                         const AttentionBodyParams& p, int64_t index) {
  const AttentionRow row(operands, p, index);
  row.Weigh(
      Team(operands), [&](int64_t key) { return row.floats()[key]; },
      [&](int64_t key, float weight) {
        StoreFloat(operands.out[0], index * p.keys + key, weight);
      });
}

TEMPER_HOST_DEVICE void AttendRow(const ElementOperands& operands, const AttentionBodyParams& p,
                                  int64_t index) {
  using Params = AttentionBodyParams;
  const Team team(operands);
  const AttentionRow row(operands, p, index);
  float* const weights = row.floats();
  const auto product = [&](int64_t key) {
    double sum = 0;
    for (int64_t i = 0; i < p.depth; ++i) {
      const double q = LoadFloat(operands.in[0], row.first(Params::kQ) + i * p.q.column_stride);
      sum += q * LoadFloat(operands.in[1],
                           row.first(Params::kK) + i * p.k.row_stride + key * p.k.column_stride);
    }
    return static_cast<float>(sum * p.query_scale);
  };
  row.Weigh(team, product, [&](int64_t key, float weight) { weights[key] = weight; });
  float* const partial_sums = weights + p.keys;
  team.ForEach(p.slices * p.width.value(), [&](int64_t part) {
    int64_t slice = part;
    const int64_t first = row.first(Params::kV) + p.width.TakeRemainder(slice) * p.v.column_stride;
    double sum = 0;
    for (int64_t key = slice; key < p.keys; key += p.slices)
      sum += double{weights[key]} * LoadFloat(operands.in[2], first + key * p.v.row_stride);
    partial_sums[part] = static_cast<float>(sum);
  });
  team.ForEach(p.width.value(), [&](int64_t column) {
    double sum = 0;
    for (int64_t slice = 0; slice < p.slices; ++slice)
      sum += partial_sums[slice * p.width.value() + column];
    StoreFloat(operands.out[0], row.first(Params::kY) + column * p.y.column_stride,
               static_cast<float>(sum));
  });
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kAttendRows, AttentionBodyParams, AttendRow)
TEMPER_ELEMENT_KERNEL(kWeighScores, AttentionBodyParams, WeighScoresOfRow)

}  // namespace temper
