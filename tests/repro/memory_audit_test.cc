#include "repro/run/workload/memory_audit.h"

#include "runtime/memory/system_memory.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

constexpr size_t kBlockBytes = 1000;

class AuditOfOneBlock : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_FALSE(audit_.Add(block_, kBlockBytes, 1)); }

  const Buffer block_ = Buffer::OnHeap(kBlockBytes).value();
  MemoryAudit audit_{CaseRuntime(), std::make_shared<WatchedMemory>(SystemMemory(), nullptr), {}};
};

std::string AuditSignatureOf(const std::optional<Finding>& finding) {
  return finding ? finding->signature : "none";
}

TEST_F(AuditOfOneBlock, SeesASecondBlockInsideIt) {
  const Buffer inside{{block_.data, block_.data.get() + kBlockBytes - 1}, 1};
  EXPECT_EQ(AuditSignatureOf(audit_.Add(inside, 1, 1)), "allocator: overlap");
}

TEST_F(AuditOfOneBlock, SeesReservedMemoryThatIsNeitherHeldNorFree) {
  MemoryStats stats{.reserved_bytes = 1 << 20, .largest_free_bytes = 1 << 19};
  EXPECT_EQ(AuditSignatureOf(audit_.CheckTrimmed(stats)), "none");
  stats.largest_free_bytes /= 2;
  EXPECT_EQ(AuditSignatureOf(audit_.CheckTrimmed(stats)), "allocator: free space lost");
}

TEST_F(AuditOfOneBlock, SeesADescriptionOfOtherBlocks) {
  EXPECT_EQ(AuditSignatureOf(audit_.CheckDescription("a block of 1000 bytes\n")), "none");
  for (const std::string_view wrong :
       {"", "a block of 100 bytes\n", "a block of 1000 bytes\na block of 1000 bytes\n"})
    EXPECT_EQ(AuditSignatureOf(audit_.CheckDescription(wrong)), "allocator: wrong description")
        << wrong;
}

}  // namespace
}  // namespace temper
