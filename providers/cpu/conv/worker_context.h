// Lets a task call code that wants a context of its own.

#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// Has one thread, and scratch that can be used over and over.
class WorkerContext : private TenonCall {
 public:
  // The tasks of one node share the mutex.
  WorkerContext(const Context& parent, std::mutex& mutex);
  WorkerContext(const WorkerContext&) = delete;
  WorkerContext& operator=(const WorkerContext&) = delete;

  // What earlier contexts took as scratch is free again.
  Context Next() {
    used_ = 0;
    return Context(this);
  }

 private:
  static void* Scratch(const TenonCall* call, size_t bytes);

  const Context& parent_;
  std::mutex& mutex_;
  mutable std::byte* block_ = nullptr;
  mutable size_t size_ = 0;
  mutable size_t used_ = 0;
};

}  // namespace tenon::cpu
