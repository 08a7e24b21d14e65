// Any bytes are refused with an Error, or are a model that runs or fails with one.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <random>
#include <tenon/tenon.hpp>

namespace tenon {
namespace {

// So that the longest kernel takes seconds under the sanitizers.
constexpr size_t kMemoryLimit = 2 << 20;
constexpr double kMostElements = 1 << 14;

// Small numbers, which also serve as indices and sizes, and now and then any bits.
void Fill(const Value& value, std::minstd_rand& random) {
  if (value.type() == kString) {
    const char* const letters = "a b,1.5e3 \xC3\xA9\xFF";
    for (TenonString& text : value.As<TenonString>()) text = {letters, random() % 14};
    return;
  }
  const size_t size = std::clamp<size_t>(Bits(value.type()) / 8, 1, 8);
  const bool is_wild = random() % 4 == 0 && value.type() != kBool;
  for (size_t offset = 0; offset < value.view().bytes(); offset += size) {
    const int64_t number = static_cast<int64_t>(random() % 5) - 1;
    uint64_t bits = value.type() == kBool ? number & 1 : number;
    if (value.type() == kFloat32) bits = std::bit_cast<uint32_t>(static_cast<float>(number));
    if (value.type() == kFloat64) bits = std::bit_cast<uint64_t>(static_cast<double>(number));
    if (is_wild) bits = (uint64_t{random()} << 33) ^ random();
    std::memcpy(static_cast<char*>(value.view().data()) + offset, &bits, size);
  }
}

Value MakeUp(const Port& port, std::minstd_rand& random, int64_t free_size) {
  Dims shape = port.has_rank ? port.shape : Dims::Filled(random() % 4, -1);
  std::ranges::replace(shape, -1, free_size);
  double count = 1;
  for (const int64_t dim : shape) count *= static_cast<double>(dim);
  Require(count <= kMostElements, "the input is too large to try");
  const auto tensor = [&](ElementType type, const Dims& dims) {
    Value value = Value::Allocate(type, dims);
    Fill(value, random);
    return value;
  };
  if (port.kind == TENON_KIND_TENSOR) return tensor(port.type, shape);
  const bool is_map = port.kind == TENON_KIND_MAP;
  if (is_map) shape = {free_size};
  const Value items[] = {tensor(is_map ? port.key_type : port.type, shape),
                         tensor(port.type, shape)};
  return Value::Compose(port.kind, port.type, items);
}

template <class Body>
void MayBeRefused(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.code() == TENON_INTERNAL_ERROR || error.code() == TENON_PROVIDER_ERROR) throw;
  }
}

void Try(std::span<const std::byte> model, bool optimize) {
  const Session session(
      model,
      {.threads = 1, .cache_folder = "", .optimize = optimize, .memory_limit = kMemoryLimit});
  const TenonRunOptions options = {.size = sizeof(TenonRunOptions), .timeout = 0.02};
  std::minstd_rand random(model.size());
  for (const int64_t free_size : {int64_t{3}, static_cast<int64_t>(random() % 3)}) {
    MayBeRefused([&] {
      std::vector<Input> inputs;
      for (const Port& port : session.inputs()) {
        if (!port.has_default) inputs.push_back({port.name, MakeUp(port, random, free_size)});
      }
      session.Run(std::move(inputs), &options);
    });
  }
}

}  // namespace
}  // namespace tenon

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  tenon::MayBeRefused([&] { tenon::Try({data, size}, /*optimize=*/size % 4 != 0); });
  return 0;
}
