// Allocators, and descriptions of memory.

#include "drop_in/memory.h"

#include <new>
#include <vector>

#include "drop_in/key_values.h"

// Tenon sizes its own pools, so these hold nothing.
struct OrtArenaCfg {};
struct OrtPrepackedWeightsContainer {};

namespace tenon::drop_in {
namespace {

constexpr std::align_val_t kCacheLine{64};

void* AllocateOnHost(OrtAllocator* /*self*/, size_t bytes) {
  return bytes > 0 ? operator new(bytes, kCacheLine, std::nothrow) : nullptr;
}

OrtMemoryInfo* NewMemoryInfo(std::string_view name, OrtAllocatorType allocator_type, int id,
                             OrtMemType type) {
  const bool is_host = name == "Cpu" || name.ends_with("Pinned");
  return new OrtMemoryInfo{std::string(name), allocator_type, id, type,
                           is_host ? OrtMemoryInfoDeviceType_CPU : OrtMemoryInfoDeviceType_GPU};
}

void DefineMemoryInfoEntries(OrtApi& api) {
  Define(api.CreateMemoryInfo,
         [](std::string_view name, OrtAllocatorType allocator_type, int id, OrtMemType type) {
           return NewMemoryInfo(name, allocator_type, id, type);
         });
  Define(api.CreateCpuMemoryInfo, [](OrtAllocatorType allocator_type, OrtMemType type) {
    return NewMemoryInfo("Cpu", allocator_type, 0, type);
  });
  Define(api.CreateMemoryInfo_V2,
         [](std::string_view name, OrtMemoryInfoDeviceType device, uint32_t vendor, int32_t id,
            OrtDeviceMemoryType device_memory, size_t /*alignment*/, OrtAllocatorType type) {
           const bool is_shared = device_memory == OrtDeviceMemoryType_HOST_ACCESSIBLE;
           return new OrtMemoryInfo{
               std::string(name), type,  id, is_shared ? OrtMemTypeCPU : OrtMemTypeDefault, device,
               device_memory,     vendor};
         });
  api.ReleaseMemoryInfo = Delete;
  Define(api.CompareMemoryInfo,
         [](const OrtMemoryInfo& a, const OrtMemoryInfo& b) { return a == b ? 0 : -1; });
  Define(api.MemoryInfoGetName, [](const OrtMemoryInfo& info) { return info.name.c_str(); });
  Define(api.MemoryInfoGetId, [](const OrtMemoryInfo& info) { return info.id; });
  Define(api.MemoryInfoGetMemType, [](const OrtMemoryInfo& info) { return info.type; });
  Define(api.MemoryInfoGetType, [](const OrtMemoryInfo& info) { return info.allocator_type; });
  api.MemoryInfoGetDeviceType = [](const OrtMemoryInfo* info, OrtMemoryInfoDeviceType* device) {
    *device = info->device;
  };
  api.MemoryInfoGetDeviceMemType = [](const OrtMemoryInfo* info) noexcept {
    return info->device_memory;
  };
  api.MemoryInfoGetVendorId = [](const OrtMemoryInfo* info) noexcept { return info->vendor; };
}

}  // namespace

const OrtMemoryInfo& HostMemory() {
  // Never destroyed, since programs free their values in the destructors of static objects.
  static const auto* const kHost = new OrtMemoryInfo;
  return *kHost;
}

void RequireOnHost(const OrtMemoryInfo& memory) {
  Require(memory.device == OrtMemoryInfoDeviceType_CPU ||
              memory.device_memory == OrtDeviceMemoryType_HOST_ACCESSIBLE,
          "the memory \"", memory.name, "\" is a device's, and only the host's is supported");
}

OrtAllocator& HostAllocator() {
  constinit static OrtAllocator allocator = {
      .version = ORT_API_VERSION,
      .Alloc = AllocateOnHost,
      .Free = [](OrtAllocator*, void* memory) { operator delete(memory, kCacheLine); },
      .Info = [](const OrtAllocator*) { return &HostMemory(); },
      .Reserve = AllocateOnHost,
      .GetStats = [](const OrtAllocator*, OrtKeyValuePairs** none) noexcept -> OrtStatus* {
        *none = new (std::nothrow) OrtKeyValuePairs();
        return nullptr;
      }};
  return allocator;
}

Allocated<char> CopyText(std::string_view text, OrtAllocator& allocator) {
  Allocated<char> copy = AllocateArray<char>(allocator, text.size() + 1);
  *std::ranges::copy(text, copy.get()).out = '\0';
  return copy;
}

char** CopyTexts(std::span<const std::string_view> texts, OrtAllocator& allocator) {
  std::vector<Allocated<char>> copies;
  for (const std::string_view text : texts) copies.push_back(CopyText(text, allocator));
  Allocated<char*> array = AllocateArray<char*>(allocator, texts.size());
  for (size_t i = 0; i < texts.size(); ++i) array[i] = copies[i].release();
  return array.release();
}

void DefineMemoryEntries(OrtApi& api) {
  DefineMemoryInfoEntries(api);
  Define(api.GetAllocatorWithDefaultOptions, [] { return &HostAllocator(); });
  Define(api.CreateAllocator, [](const OrtSession*, const OrtMemoryInfo& memory) {
    RequireOnHost(memory);
    return &HostAllocator();
  });
  Define(api.GetSharedAllocator, [](OrtEnv*, const OrtMemoryInfo& memory) {
    return memory.device == OrtMemoryInfoDeviceType_CPU ? &HostAllocator() : nullptr;
  });
  api.ReleaseAllocator = [](OrtAllocator*) {};
  Define(api.AllocatorAlloc, [](OrtAllocator& allocator, size_t bytes) -> void* {
    return AllocateArray<std::byte>(allocator, bytes).release();
  });
  Define(api.AllocatorFree,
         [](OrtAllocator& allocator, void* memory) { allocator.Free(&allocator, memory); });
  Define(api.AllocatorGetInfo,
         [](const OrtAllocator& allocator) { return allocator.Info(&allocator); });
  Define(api.AllocatorGetStats, [](const OrtAllocator& allocator, OrtKeyValuePairs*& stats) {
    if (allocator.version >= 23 && allocator.GetStats != nullptr) {
      ThrowIfFailed(allocator.GetStats(&allocator, &stats));
    } else {
      stats = new OrtKeyValuePairs();
    }
  });

  Ignore(api.CreateAndRegisterAllocator);
  Ignore(api.CreateAndRegisterAllocatorV2);
  Ignore(api.RegisterAllocator);
  Ignore(api.UnregisterAllocator);
  Define(api.CreateArenaCfg, [](size_t, int, int, int) { return new OrtArenaCfg; });
  Define(api.CreateArenaCfgV2,
         [](const char* const*, const size_t*, size_t) { return new OrtArenaCfg; });
  api.ReleaseArenaCfg = Delete;
  Define(api.CreatePrepackedWeightsContainer, [] { return new OrtPrepackedWeightsContainer; });
  api.ReleasePrepackedWeightsContainer = Delete;
}

}  // namespace tenon::drop_in
