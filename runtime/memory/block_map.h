#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

namespace temper {

// The books of a pool: chunks of raw memory, split into blocks and merged again. It never touches
// the memory, which may be a device's, and no choice depends on where a chunk lies.
class BlockMap {
 public:
  struct Block {
    std::byte* data;
    size_t bytes;
    int64_t chunk;
    bool free = true;
    // For whoever holds it.
    size_t requested = 0;
    std::unique_ptr<char> witness;
  };
  using Handle = std::list<Block>::iterator;

  // Returns the chunk as one free block.
  Handle AddChunk(std::byte* data, size_t bytes);
  // The smallest free block of at least `bytes`.
  std::optional<Handle> BestFit(size_t bytes) const;
  // Takes the first `bytes` of a free block, or all if it has no more.
  void Take(Handle block, size_t bytes);
  void Give(Handle block);
  bool IsWholeChunk(Handle block) const;
  // Forgets the chunks that are wholly free, and returns them.
  std::vector<std::span<std::byte>> RemoveIdleChunks();

  size_t largest_free_bytes() const { return free_.empty() ? 0 : free_.rbegin()->second->bytes; }
  const std::list<Block>& blocks() const { return blocks_; }

 private:
  using Key = std::tuple<size_t, int64_t, std::byte*>;
  static Key KeyOf(Handle block) { return {block->bytes, block->chunk, block->data}; }

  // Whether `block` goes on where the block before it ends.
  bool Continues(Handle block) const;

  std::list<Block> blocks_;  // A chunk's blocks stand together, in the order of their addresses.
  std::map<Key, Handle> free_;
  int64_t chunks_ = 0;
};

}  // namespace temper
