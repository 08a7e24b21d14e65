#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/memory_pool.h"
#include "core/base/tensor.h"

namespace tenon::core {

// Memory for a run's results. A block returns to this pool when the caller releases the result.
// Without the pool, malloc would give large blocks back to the system, and every run would fault
// their pages in again. A block is kept only while results of its size recur, so the memory of a
// single large run does go back to the system.
class ResultPool : public std::enable_shared_from_this<ResultPool> {
 public:
  // The pool keeps at most `blocks` idle blocks.
  explicit ResultPool(size_t blocks) { idle_.reserve(blocks); }

  Storage Allocate(size_t bytes);
  // Frees the blocks that the recent runs have not used. Returns by how many bytes the results
  // have shrunk, once they have stayed small.
  size_t EndRun();

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes;
    size_t idle_runs = 0;
  };

  // Only the thread of the run uses these two.
  size_t run_bytes_ = 0;
  RecentNeed recent_;  // Tracks the total size of a run's results.

  std::mutex mutex_;
  std::vector<Block> idle_;
};

}  // namespace tenon::core
