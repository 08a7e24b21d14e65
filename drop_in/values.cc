// Tensors of numbers, sequences and maps.

#include "drop_in/values.h"

#include <cstring>

#include "drop_in/type_info.h"

using tenon::Require;

OrtValue::OrtValue(tenon::Value value, std::shared_ptr<const void> owner)
    : value_(std::move(value)), owner_(std::move(owner)) {
  if (!is_tensor() || value_.type() != tenon::kString) return;
  texts_ = std::make_shared<std::vector<std::string>>();
  for (const TenonString text : value_.As<TenonString>()) texts_->emplace_back(tenon::View(text));
}

OrtValue OrtValue::Around(tenon::TensorView tensor) {
  return OrtValue(tenon::Value::Wrap(tensor.type(), tensor.shape(), tensor.data()));
}

OrtValue OrtValue::CopyOf(tenon::TensorView tensor, OrtAllocator& allocator) {
  OrtValue copy = Allocate(tensor.type(), tensor.shape(), allocator);
  copy.Assign(Around(tensor));
  return copy;
}

OrtValue OrtValue::Allocate(tenon::ElementType type, tenon::Shape shape, OrtAllocator& allocator) {
  if (&allocator == &tenon::drop_in::HostAllocator() || type == tenon::kString) {
    return OrtValue(tenon::Value::Allocate(type, shape));
  }
  const OrtMemoryInfo& memory = *allocator.Info(&allocator);
  tenon::drop_in::RequireOnHost(memory);
  alignas(16) static constexpr char kAnywhere = 0;  // Wrapping checks the shape, and reads nothing.
  const size_t bytes = tenon::Value::Wrap(type, shape, &kAnywhere).view().bytes();
  const std::shared_ptr<char[]> data = tenon::drop_in::AllocateArray<char>(allocator, bytes);
  OrtValue value(tenon::Value::Wrap(type, shape, data.get()), data);
  value.set_memory(memory);
  return value;
}

tenon::TensorView OrtValue::Tensor() const {
  Require(is_tensor(), "the value is not a tensor");
  return view();
}

std::vector<std::string>& OrtValue::Texts() const {
  Require(texts_ != nullptr, "the value is not a tensor of strings");
  return *texts_;
}

tenon::Value OrtValue::Current() const {
  if (texts_ == nullptr) return value_;
  tenon::Value value = tenon::Value::Allocate(tenon::kString, value_.shape());
  std::ranges::transform(*texts_, value.As<TenonString>().begin(), [](const std::string& text) {
    return TenonString{text.data(), text.size()};
  });
  return value;
}

void OrtValue::Assign(const OrtValue& source) {
  const tenon::TensorView given = source.view();
  Require(given.kind() == view().kind() && given.type() == view().type() &&
              (!is_tensor() || tenon::SameShape(given.shape(), view().shape())),
          "a value of ", view().type(), " ", view().shape(), " cannot receive ", given.type(), " ",
          given.shape());
  if (!is_tensor()) {
    *this = source;
  } else if (texts_ != nullptr) {
    *texts_ = *source.texts_;
  } else if (given.bytes() > 0) {
    std::memmove(view().data(), given.data(), given.bytes());
  }
}

void OrtValue::set_memory(const OrtMemoryInfo& memory) {
  if (memory != this->memory()) memory_ = std::make_shared<const OrtMemoryInfo>(memory);
}

namespace tenon::drop_in {
namespace {

Value WrapData(void* data, size_t bytes, Shape shape, ONNXTensorElementDataType type) {
  Require(FromPeer(type) != kString, "a tensor of strings cannot use the caller's memory");
  Value value = Value::Wrap(FromPeer(type), shape, data);
  Require(value.view().bytes() <= bytes, value.type(), " ", shape, " takes ", value.view().bytes(),
          " bytes, but the buffer has ", bytes);
  return value;
}

void* DataOf(const OrtValue& value) {
  return value.Tensor().type() == kString ? value.Texts().data() : value.view().data();
}

void* ElementAt(const OrtValue& value, Shape position) {
  const TensorView tensor = value.Tensor();
  Require(tensor.type() != kString && Bits(tensor.type()) >= 8, "an element of ", tensor.type(),
          " has no address");
  Require(position.size() == tensor.rank(), position, " is no position in ", tensor.shape());
  int64_t index = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    Require(position[axis] >= 0 && position[axis] < tensor.shape()[axis], position,
            " is no position in ", tensor.shape());
    index = index * tensor.shape()[axis] + position[axis];
  }
  return static_cast<std::byte*>(tensor.data()) + index * (Bits(tensor.type()) / 8);
}

size_t ItemCount(const OrtValue& value) {
  const int32_t kind = value.view().kind();
  Require(kind == TENON_KIND_SEQUENCE || kind == TENON_KIND_MAP, "the value is no sequence or map");
  return value.view().count();
}

// As in ONNX Runtime, a sequence shares the numbers of its tensors, and a map copies its own.
OrtValue Compose(std::span<const OrtValue* const> items, ONNXType kind) {
  Require(kind == ONNX_TYPE_SEQUENCE || kind == ONNX_TYPE_MAP,
          "only a sequence or a map has items");
  Require(!items.empty(), "a sequence or a map needs at least one item");
  const auto owners = std::make_shared<std::vector<OrtValue>>();
  std::vector<Value> parts;
  for (const OrtValue* item : items) {
    const bool is_shared = kind == ONNX_TYPE_SEQUENCE && item->holds_numbers();
    if (is_shared) owners->push_back(*item);
    parts.push_back(is_shared ? item->Current() : item->Current().Download());
  }
  return OrtValue(Value::Compose(kind == ONNX_TYPE_MAP ? TENON_KIND_MAP : TENON_KIND_SEQUENCE,
                                 parts.back().type(), parts),
                  owners);
}

OrtValue CopyItem(const OrtValue& container, int index, OrtAllocator& allocator) {
  Require(index >= 0 && static_cast<size_t>(index) < ItemCount(container), "there is no item ",
          index);
  const TensorView item = container.view().item(index);
  if (item.kind() == TENON_KIND_TENSOR) return OrtValue::CopyOf(item, allocator);
  TenonValue* map = nullptr;  // A map never changes, so it can be shared.
  tenon::detail::ThrowIfFailed(TenonValueItem(container.Current().get(), index, &map));
  return OrtValue(Value(map));
}

void DefineCreatingEntries(OrtApi& api) {
  Define(api.CreateTensorAsOrtValue, [](OrtAllocator& allocator, const int64_t* dims, size_t rank,
                                        ONNXTensorElementDataType type) {
    return new OrtValue(OrtValue::Allocate(FromPeer(type), Array(dims, rank), allocator));
  });
  Define(api.CreateTensorWithDataAsOrtValue,
         [](const OrtMemoryInfo& memory, void* data, size_t bytes, const int64_t* dims, size_t rank,
            ONNXTensorElementDataType type) {
           RequireOnHost(memory);
           OrtValue value(WrapData(data, bytes, Array(dims, rank), type));
           value.set_memory(memory);
           return new OrtValue(std::move(value));
         });
  Define(api.CreateTensorWithDataAndDeleterAsOrtValue,
         [](OrtAllocator& deleter, void* data, size_t bytes, const int64_t* dims, size_t rank,
            ONNXTensorElementDataType type) {
           RequireOnHost(*deleter.Info(&deleter));
           Value value = WrapData(data, bytes, Array(dims, rank), type);
           return new OrtValue(std::move(value),
                               std::shared_ptr<void>(data, Deallocator{&deleter}));
         });
  Define(api.CreateValue, [](const OrtValue* const* items, size_t count, ONNXType kind) {
    return new OrtValue(Compose(Pointers(items, count), kind));
  });
  api.ReleaseValue = Delete;
}

}  // namespace

void DefineValueEntries(OrtApi& api) {
  DefineCreatingEntries(api);
  Define(api.IsTensor, [](const OrtValue& value) { return value.is_tensor() ? 1 : 0; });
  Define(api.IsSparseTensor, [](const OrtValue&) { return 0; });
  Define(api.HasValue,
         [](const OrtValue& value) { return value.view().kind() != TENON_KIND_NONE ? 1 : 0; });
  Define(api.GetValueType,
         [](const OrtValue& value) { return DescribeValue(value.view()).kind(); });
  Define(api.GetTypeInfo,
         [](const OrtValue& value) { return new OrtTypeInfo(DescribeValue(value.view())); });
  Define(api.GetTensorTypeAndShape, [](const OrtValue& value) {
    return new OrtTensorTypeAndShapeInfo(DescribeTensor(value.Tensor()));
  });
  Define(api.GetTensorElementTypeAndShapeDataReference,
         [](const OrtValue& value, ONNXTensorElementDataType& type, const int64_t*& dims,
            size_t& rank) {
           type = ToPeer(value.Tensor().type());
           rank = value.view().rank();
           dims = rank > 0 ? value.view().shape().data() : nullptr;
         });
  Define(api.GetTensorMemoryInfo, [](const OrtValue& value) { return &value.memory(); });
  Define(api.GetTensorSizeInBytes, [](const OrtValue& value) {
    Require(value.Tensor().type() != kString, "a tensor of strings has no size in bytes");
    return value.view().bytes();
  });
  Define(api.GetTensorMutableData, [](OrtValue& value) { return DataOf(value); });
  Define(api.GetTensorData, [](const OrtValue& value) { return DataOf(value); });
  Define(api.TensorAt, [](OrtValue& value, const int64_t* position, size_t rank) {
    return ElementAt(value, Array(position, rank));
  });
  Define(api.CopyTensors, [](const OrtEnv*, const OrtValue* const* sources,
                             OrtValue* const* targets, OrtSyncStream*, size_t count) {
    Pointers(sources, count);
    for (OrtValue* target : Pointers(targets, count)) target->Assign(**sources++);
  });
  Define(api.GetValueCount, [](const OrtValue& value) { return ItemCount(value); });
  Define(api.GetValue, [](const OrtValue& value, int index, OrtAllocator& allocator) {
    return new OrtValue(CopyItem(value, index, allocator));
  });
}

}  // namespace tenon::drop_in
