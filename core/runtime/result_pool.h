#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "core/graph/tensor.h"
#include "core/runtime/recent_need.h"

namespace tenon::core {

// Memory for a run's results, which comes back when the caller lets go of them. The system would
// take large blocks back, and every run would then fault their pages in again. A block is
// kept only while such sizes recur, so the result of one large run goes back to the system.
class ResultPool : public std::enable_shared_from_this<ResultPool> {
 public:
  // It keeps at most this many idle blocks.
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

  // Only for the thread that runs:
  size_t run_bytes_ = 0;
  RecentNeed recent_;  // Of all the results of a run.

  std::mutex mutex_;
  std::vector<Block> idle_;
};

}  // namespace tenon::core
