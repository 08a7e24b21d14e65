#include "providers/dnnl/plan/plan.h"

#include <algorithm>
#include <utility>

#include "providers/dnnl/engine.h"

namespace tenon::onednn {
namespace {

using Kind = Buffer::Kind;
using Arguments = std::unordered_map<int, dnnl::memory>;

// Maps the memory of a host step's bindings, and calls the step. Their roles are just their
// positions, from 0. Mapping costs nothing if the engine already uses the host's memory.
bool RunOnHost(const Context& context, const Step& step, const Arguments& arguments) {
  HostCall call = {context};
  std::vector<std::shared_ptr<std::byte>> mappings;
  for (const Binding& binding : step.bindings) {
    const dnnl::memory& memory = arguments.at(binding.role);
    mappings.emplace_back(memory.map_data<std::byte>(),
                          [&](std::byte* data) { dnnl_memory_unmap_data(memory.get(), data); });
    call.memories.emplace_back(mappings.back().get(), binding.layout.get_size());
  }
  return step.on_host(call);
}

}  // namespace

Plan::Plan(std::vector<Step> steps, std::set<std::shared_ptr<Buffer>> buffers)
    : steps_(std::move(steps)), buffers_(std::move(buffers)) {
  std::unordered_map<const Buffer*, int> uses;
  for (const Step& step : steps_) {
    for (const Binding& binding : step.bindings) ++uses[binding.buffer];
  }
  std::vector<size_t> vacant;
  for (const Step& step : steps_) {
    for (const auto& [role, layout, buffer] : step.bindings) {
      if (buffer->kind == Kind::kConstant || allocation_of_.contains(buffer)) continue;
      allocation_of_[buffer] = ChooseAllocation(*buffer, vacant);
    }
    for (const auto& [role, layout, buffer] : step.bindings) {
      if (--uses[buffer] == 0 && buffer->kind == Kind::kTemporary) {
        vacant.push_back(allocation_of_[buffer]);
      }
    }
  }
}

// Chooses the allocation for a buffer. A temporary reuses the smallest vacant allocation that is
// large enough, or else enlarges the largest. It skips an allocation of more than four times its
// size, which the next large buffer is likely to need.
size_t Plan::ChooseAllocation(const Buffer& buffer, std::vector<size_t>& vacant) {
  if (buffer.kind == Kind::kTemporary && !vacant.empty()) {
    const auto bytes = [&](size_t place) { return allocations_[place].bytes; };
    std::ranges::sort(vacant, {}, bytes);
    const auto best =
        std::min(std::ranges::lower_bound(vacant, buffer.bytes, {}, bytes), vacant.end() - 1);
    if (const size_t place = *best; bytes(place) <= 4 * buffer.bytes) {
      vacant.erase(best);
      allocations_[place].bytes = std::max(bytes(place), buffer.bytes);
      return place;
    }
  }
  allocations_.push_back({buffer.kind, buffer.bytes, buffer.index});
  return allocations_.size() - 1;
}

bool Plan::Run(const KernelContext& context, dnnl::stream& stream) const {
  if (context.provider<const Engine>().uses_host_memory()) return RunInHostMemory(context, stream);
  return RunInEngineMemory(context, stream);
}

bool Plan::RunInHostMemory(const KernelContext& context, dnnl::stream& stream) const {
  std::vector<void*> handles;
  handles.reserve(allocations_.size());
  for (const auto& [kind, bytes, index] : allocations_) {
    handles.push_back(kind == Kind::kInput    ? context.input(index).data()
                      : kind == Kind::kOutput ? context.output(index).data()
                                              : context.Scratch<char>(static_cast<int64_t>(bytes)));
  }
  return Execute(context, stream, handles);
}

bool Plan::RunInEngineMemory(const KernelContext& context, dnnl::stream& stream) const {
  const auto& engine = context.provider<const Engine>();
  std::vector<dnnl::memory> memories;
  std::vector<void*> handles;
  for (const auto& [kind, bytes, index] : allocations_) {
    memories.push_back(kind == Kind::kInput ? engine.Upload(context.input(index).data(), bytes)
                                            : engine.Allocate(bytes));
    handles.push_back(memories.back().get_data_handle());
  }
  if (!Execute(context, stream, handles)) return false;
  for (size_t i = 0; i < allocations_.size(); ++i) {
    if (allocations_[i].kind != Kind::kOutput) continue;
    Engine::Download(memories[i], context.output(allocations_[i].index).data());
  }
  return true;
}

bool Plan::Execute(const Context& context, dnnl::stream& stream,
                   const std::vector<void*>& handles) const {
  const dnnl::engine& engine = context.provider<const Engine>().get();
  Arguments arguments;
  for (const Step& step : steps_) {
    arguments.clear();
    for (const auto& [role, layout, buffer] : step.bindings) {
      void* handle =
          buffer->kind == Kind::kConstant ? buffer->handle : handles[allocation_of_.at(buffer)];
      arguments.emplace(role, dnnl::memory(layout, engine, handle));
    }
    if (!step.on_host) {
      step.primitive.execute(stream, arguments);
      continue;
    }
    stream.wait();
    if (!RunOnHost(context, step, arguments)) return false;
  }
  stream.wait();
  return true;
}

}  // namespace tenon::onednn
