#include "providers/dnnl/plan/plan.h"

#include <algorithm>
#include <utility>

#include "providers/dnnl/engine.h"

namespace tenon::onednn {
namespace {

using Kind = Buffer::Kind;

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
      if (buffer->kind == Kind::kConstant || place_of_.contains(buffer)) continue;
      place_of_[buffer] = TakePlace(*buffer, vacant);
    }
    for (const auto& [role, layout, buffer] : step.bindings) {
      if (--uses[buffer] == 0 && buffer->kind == Kind::kTemporary) {
        vacant.push_back(place_of_[buffer]);
      }
    }
  }
}

// The smallest vacant place that is large enough, or else the largest, which grows.
size_t Plan::TakePlace(const Buffer& buffer, std::vector<size_t>& vacant) {
  if (buffer.kind != Kind::kTemporary || vacant.empty()) {
    places_.push_back({buffer.kind, buffer.bytes, buffer.index});
    return places_.size() - 1;
  }
  const auto bytes = [&](size_t place) { return places_[place].bytes; };
  std::ranges::sort(vacant, {}, bytes);
  const auto best =
      std::min(std::ranges::lower_bound(vacant, buffer.bytes, {}, bytes), vacant.end() - 1);
  const size_t place = *best;
  vacant.erase(best);
  places_[place].bytes = std::max(places_[place].bytes, buffer.bytes);
  return place;
}

void Plan::Run(const KernelContext& context, dnnl::stream& stream) const {
  if (context.provider<const Engine>().uses_host_memory()) return RunInHostMemory(context, stream);
  RunInEngineMemory(context, stream);
}

void Plan::RunInHostMemory(const KernelContext& context, dnnl::stream& stream) const {
  std::vector<void*> handles;
  handles.reserve(places_.size());
  for (const auto& [kind, bytes, index] : places_) {
    handles.push_back(kind == Kind::kInput    ? context.input(index).data()
                      : kind == Kind::kOutput ? context.output(index).data()
                                              : context.Scratch<char>(static_cast<int64_t>(bytes)));
  }
  Execute(context.provider<const Engine>().get(), stream, handles);
}

void Plan::RunInEngineMemory(const KernelContext& context, dnnl::stream& stream) const {
  const auto& engine = context.provider<const Engine>();
  std::vector<dnnl::memory> memories;
  std::vector<void*> handles;
  for (const auto& [kind, bytes, index] : places_) {
    memories.push_back(kind == Kind::kInput ? engine.Upload(context.input(index).data(), bytes)
                                            : engine.Allocate(bytes));
    handles.push_back(memories.back().get_data_handle());
  }
  Execute(engine.get(), stream, handles);
  for (size_t i = 0; i < places_.size(); ++i) {
    if (places_[i].kind != Kind::kOutput) continue;
    Engine::Download(memories[i], context.output(places_[i].index).data());
  }
}

void Plan::Execute(const dnnl::engine& engine, dnnl::stream& stream,
                   const std::vector<void*>& handles) const {
  std::unordered_map<int, dnnl::memory> arguments;
  for (const Step& step : steps_) {
    arguments.clear();
    for (const auto& [role, layout, buffer] : step.bindings) {
      void* handle =
          buffer->kind == Kind::kConstant ? buffer->handle : handles[place_of_.at(buffer)];
      arguments.emplace(role, dnnl::memory(layout, engine, handle));
    }
    step.primitive.execute(stream, arguments);
  }
  stream.wait();
}

}  // namespace tenon::onednn
