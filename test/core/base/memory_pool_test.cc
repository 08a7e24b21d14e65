#include "core/base/memory_pool.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {
namespace {

TEST(Heap, BlocksAreAlignedAndWhole) {
  for (const size_t bytes : {0, 1, 63, 64, 1000, 100'001, 40'000'000}) {
    const Storage block = AllocateHeap(bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data) % kAlignment, 0);
    EXPECT_EQ(block.owner.get(), block.data);
    std::memset(block.data, 1, bytes);
  }
}

TEST(MemoryPool, JoinsFreedNeighbours) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "under the sanitizer, blocks are separate";
#endif
  MemoryPool pool;
  std::vector<Storage> blocks = {pool.Allocate(640), pool.Allocate(640), pool.Allocate(640),
                                 pool.Allocate(1)};
  const void* first = blocks[0].data;
  for (const int index : {0, 2, 1}) blocks[index] = {};
  EXPECT_EQ(pool.Allocate(1920).data, first);
}

TEST(MemoryPool, BlocksNeverOverlapAndThePoolStaysBounded) {
  constexpr size_t kLargest = 200'000;
  constexpr size_t kAlive = 8;
  MemoryPool pool;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int run = 0; run < 50; ++run) {
    std::vector<Storage> blocks(kAlive);
    std::vector<std::string> written(kAlive);
    for (int step = 0; step < 100; ++step) {
      const size_t index = random() % kAlive;
      std::string& bytes = written[index];
      ASSERT_TRUE(std::string_view(static_cast<char*>(blocks[index].data), bytes.size()) == bytes);
      bytes.assign(random() % kLargest, static_cast<char>(index));
      blocks[index] = pool.Allocate(bytes.size());
      ASSERT_EQ(reinterpret_cast<uintptr_t>(blocks[index].data) % kAlignment, 0U);
      bytes.copy(static_cast<char*>(blocks[index].data), bytes.size());
    }
    blocks.clear();
    pool.EndRun();
  }
  EXPECT_LE(pool.capacity(), 4 * kAlive * kLargest);
}

TEST(MemoryPool, KeepsMemoryForAlternatingRunsAndGivesItBackAfterSmallOnes) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "under the sanitizer, blocks are separate";
#endif
  constexpr size_t kLarge = 100'000'000;
  MemoryPool pool;
  const auto run = [&](size_t bytes) {
    pool.Allocate(bytes);
    pool.EndRun();
  };
  for (size_t i = 0; i <= 4 * RecentNeed::kRuns; ++i) {
    run(i % RecentNeed::kRuns == 0 ? kLarge : 1000);
    ASSERT_GE(pool.capacity(), kLarge);
  }
  for (size_t i = 0; i <= RecentNeed::kRuns; ++i) run(1000);
  EXPECT_GT(pool.capacity(), 0);
  EXPECT_LT(pool.capacity(), 1'000'000);
}

}  // namespace
}  // namespace tenon::core
