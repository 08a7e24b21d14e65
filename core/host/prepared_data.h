// What providers make of a session's constants while they prepare its kernels: packed weights,
// remembered findings and compiled code. A saved plan holds the same entries under the same names.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/tensor.h"

namespace tenon::core {

class PreparedData;

// The prepared data of a runtime's open sessions, in which a new session looks for its own.
struct OpenSessions {
  std::mutex mutex;
  std::vector<const PreparedData*> all;
};

class PreparedData {
 public:
  // A name holds the number of a value or a step in the plan, so
  // two sessions of one model have the same names.
  using Entries = std::map<std::string, Tensor>;

  // With `others`, this shares memory with those sessions. It may be null.
  explicit PreparedData(OpenSessions* others) : others_(others) {}
  PreparedData(const PreparedData&) = delete;
  PreparedData& operator=(const PreparedData&) = delete;
  ~PreparedData();

  // Null if there is no such entry.
  const Tensor* Find(const std::string& name) const;
  // Adds an entry of zeros for the caller to fill, aligned to 64 bytes.
  void* Add(const std::string& name, size_t bytes);
  // Adds an entry that refers to the tensor's memory.
  void Adopt(const std::string& name, const Tensor& bytes) { entries_.emplace(name, bytes); }
  // Adds an entry with these bytes, in the memory of another session that has them, or as a copy.
  void AddCopy(const std::string& name, const void* data, size_t bytes);
  // Likewise for a constant, which then refers to the entry. Memory on the heap needs no copy.
  void Share(const std::string& name, Tensor& constant);
  // Memory that has no name, and that is neither shared nor saved.
  void* Allocate(size_t bytes);

  // Call this before preparing a kernel. `recent` then lists the entries that the kernel adds.
  void StartKernel();
  const std::vector<std::string>& recent() const { return recent_; }
  // Whether other sessions have all the recent entries, with the same bytes.
  bool HasTwinsOfRecent();
  // Takes those twins, and frees all that the kernel has allocated. It must be prepared again.
  void ShareRecent();

  // Lets later sessions share the entries, which must not change any more.
  void Publish();

 private:
  Storage Carve(size_t bytes);
  // Another session's entry with this name and these bytes. It has no rank if there is none.
  Tensor FindTwin(const std::string& name, const void* data, size_t bytes) const;

  OpenSessions* others_;
  Entries entries_;
  std::vector<Storage> unnamed_;

  // Blocks are cut from large regions, which get huge pages. Each block keeps its region alive.
  std::shared_ptr<void> region_;
  size_t region_size_ = 0;
  size_t used_ = 0;
  size_t total_ = 0;

  std::vector<std::string> recent_;
  std::vector<Tensor> twins_;
  size_t unnamed_before_ = 0;  // These two say where the present kernel's allocations start.
  size_t used_before_ = 0;
};

}  // namespace tenon::core
