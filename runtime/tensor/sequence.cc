#include "runtime/tensor/sequence.h"

#include <algorithm>
#include <utility>

#include "runtime/base/limits.h"
#include "runtime/tensor/on_host.h"
#include "runtime/tensor/value_kind.h"

namespace temper {

// A node of an AVL tree, in which the heights of two siblings differ by at most 1.
struct Sequence::TreeNode {
  std::shared_ptr<TreeNode> before;
  Tensor item;
  std::shared_ptr<TreeNode> after;
  int64_t size = 0;
  int height = 0;
};

namespace {

using Tree = std::shared_ptr<Sequence::TreeNode>;

int64_t CountOf(const Tree& tree) { return tree != nullptr ? tree->size : 0; }
int HeightOf(const Tree& tree) { return tree != nullptr ? tree->height : 0; }

Tree Joined(Tree before, const Tensor& item, Tree after) {
  const int64_t size = CountOf(before) + 1 + CountOf(after);
  const int height = std::max(HeightOf(before), HeightOf(after)) + 1;
  return std::make_shared<Sequence::TreeNode>(std::move(before), item, std::move(after), size,
                                              height);
}

// Joins trees whose heights differ by at most 2, and rotates the higher one if they do by 2.
Tree Balanced(const Tree& before, const Tensor& item, const Tree& after) {
  if (HeightOf(before) > HeightOf(after) + 1) {
    const Tree& inner = before->after;
    if (HeightOf(before->before) >= HeightOf(inner))
      return Joined(before->before, before->item, Joined(inner, item, after));
    return Joined(Joined(before->before, before->item, inner->before), inner->item,
                  Joined(inner->after, item, after));
  }
  if (HeightOf(after) > HeightOf(before) + 1) {
    const Tree& inner = after->before;
    if (HeightOf(after->after) >= HeightOf(inner))
      return Joined(Joined(before, item, inner), after->item, after->after);
    return Joined(Joined(before, item, inner->before), inner->item,
                  Joined(inner->after, after->item, after->after));
  }
  return Joined(before, item, after);
}

const Tensor& ItemAt(const Tree& tree, int64_t index) {
  const int64_t own = CountOf(tree->before);
  if (index == own) return tree->item;
  return index < own ? ItemAt(tree->before, index) : ItemAt(tree->after, index - own - 1);
}

Tree Inserted(const Tree& tree, int64_t index, const Tensor& item) {
  if (tree == nullptr) return Joined(nullptr, item, nullptr);
  const int64_t own = CountOf(tree->before);
  if (index <= own) return Balanced(Inserted(tree->before, index, item), tree->item, tree->after);
  return Balanced(tree->before, tree->item, Inserted(tree->after, index - own - 1, item));
}

Tree Erased(const Tree& tree, int64_t index) {
  const int64_t own = CountOf(tree->before);
  if (index < own) return Balanced(Erased(tree->before, index), tree->item, tree->after);
  if (index > own) return Balanced(tree->before, tree->item, Erased(tree->after, index - own - 1));
  if (tree->after == nullptr) return tree->before;
  return Balanced(tree->before, ItemAt(tree->after, 0), Erased(tree->after, 0));
}

Tree TreeOf(std::span<const Tensor> items) {
  if (items.empty()) return nullptr;
  const size_t middle = items.size() / 2;
  return Joined(TreeOf(items.first(middle)), items[middle], TreeOf(items.subspan(middle + 1)));
}

void AppendItems(const Tree& tree, std::vector<Tensor>& items) {
  if (tree == nullptr) return;
  AppendItems(tree->before, items);
  items.push_back(tree->item);
  AppendItems(tree->after, items);
}

absl::Status CheckItem(DType dtype, const Tensor& item) {
  ABSL_RETURN_IF_ERROR(RequireOnHost(item, "an item of a sequence"));
  if (item.present() && item.kind() == ValueKind::kTensor && item.dtype() == dtype)
    return absl::OkStatus();
  return Invalid("a sequence of ", Name(dtype), " cannot hold ",
                 item.present() ? item.type().ToString() : "an absent tensor");
}

}  // namespace

absl::Status CheckSequenceLength(int64_t length) {
  if (length <= kMaxSequenceLength) return absl::OkStatus();
  return Invalid("a sequence of ", length, " items is above the limit of ", kMaxSequenceLength);
}

// The tensor's buffer has no bytes, and owns the root. Without an item, that is a node of size 0.
Sequence::Sequence(const Tensor& value)
    : type_(value.type()), root_(std::reinterpret_pointer_cast<TreeNode>(value.buffer().data)) {
  if (root_->size == 0) root_ = nullptr;
}

Tensor Sequence::Wrap(TensorType type, Tree root) {
  if (root == nullptr) root = std::make_shared<TreeNode>();
  Tensor value;
  value.type_ = std::move(type);
  value.buffer_.data = std::reinterpret_pointer_cast<std::byte>(std::move(root));
  return value;
}

Tensor Sequence::Empty(const TensorType& type) { return Wrap(type, nullptr); }

int64_t Sequence::size() const { return CountOf(root_); }

const Tensor& Sequence::at(int64_t index) const { return ItemAt(root_, index); }

Tensor Sequence::Without(int64_t index) const { return Wrap(type_, Erased(root_, index)); }

absl::StatusOr<Tensor> Sequence::With(int64_t index, const Tensor& item) const {
  ABSL_RETURN_IF_ERROR(CheckItem(type_.dtype(), item));
  ABSL_RETURN_IF_ERROR(CheckSequenceLength(size() + 1));
  return Wrap(type_, Inserted(root_, index, item));
}

absl::StatusOr<Tensor> Tensor::FromItems(DType dtype, std::span<const Tensor> items) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::OfKind(ValueKind::kSequence, dtype));
  ABSL_RETURN_IF_ERROR(CheckSequenceLength(std::ssize(items)));
  for (const Tensor& item : items) ABSL_RETURN_IF_ERROR(CheckItem(dtype, item));
  return Sequence::Wrap(std::move(type), TreeOf(items));
}

absl::StatusOr<Tensor> Tensor::EmptyOptional(DType dtype, ValueKind kind) {
  if (!IsOptional(kind)) return Invalid("an empty optional needs one of the two optional kinds");
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::OfKind(kind, dtype));
  return Sequence::Empty(type);
}

std::vector<Tensor> Tensor::items() const {
  std::vector<Tensor> all;
  if (kind() == ValueKind::kSequence) AppendItems(Sequence(*this).root_, all);
  return all;
}

}  // namespace temper
