// The C functions for values.

#include "core/api/handles.h"
#include "core/import/import.h"
#include "core/runtime/c_error.h"

namespace core = tenon::core;
using tenon::Require;

namespace {

core::Tensor Describe(TenonElementType number, int64_t rank, const int64_t* dims) {
  const auto type = static_cast<tenon::ElementType>(number);
  Require(Bits(type) != 0, "there is no element type ", number);
  Require(rank == 0 || (rank > 0 && dims != nullptr),
          "the rank is negative or the dimensions null");
  if (type == tenon::kString) tenon::Fail(TENON_UNSUPPORTED, "string values are not implemented");
  core::Tensor tensor(type, {dims, static_cast<size_t>(rank)});
  Require(tensor.has_size(), "a dimension is negative");
  return tensor;
}

core::Tensor OnHost(const TenonValue* value) {
  Require(value != nullptr, "the value is null");
  if (value->device) return value->device->Fetch(value->tensor);
  core::Tensor view(value->tensor.type(), value->tensor.shape());
  view.Attach(value->tensor.storage());
  return view;
}

TenonError* Create(TenonValue** result, absl::FunctionRef<void(TenonValue&)> fill) {
  return core::Catch([&] {
    Require(result != nullptr, "the place for the value is null");
    auto value = std::make_unique<TenonValue>();
    fill(*value);
    *result = value.release();
  });
}

}  // namespace

TenonError* TenonValueWrap(TenonElementType type, int64_t rank, const int64_t* dims, void* data,
                           TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    fresh.tensor = Describe(type, rank, dims);
    fresh.tensor.Attach({data});
    Require(data != nullptr || fresh.tensor.count() == 0, "the data is null");
    Require(fresh.tensor.is_aligned(), "the data is not aligned for ", fresh.tensor.type());
  });
}

TenonError* TenonValueAllocate(TenonElementType type, int64_t rank, const int64_t* dims,
                               TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    fresh.tensor = Describe(type, rank, dims);
    fresh.tensor.Attach(core::AllocateHeap(fresh.tensor.bytes()));
  });
}

TenonError* TenonValueParse(const void* bytes, size_t length, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    Require(bytes != nullptr || length == 0, "the bytes are null");
    fresh.tensor = core::ImportTensor({static_cast<const std::byte*>(bytes), length}, fresh.name);
    fresh.tensor.set_name(fresh.name.c_str());
  });
}

TenonError* TenonValueUpload(const TenonSession* session, const char* input,
                             const TenonValue* source, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    Require(session != nullptr && input != nullptr, "the session or the input's name is null");
    const core::Provider* device = session->session->DeviceOfInput(input);
    fresh.tensor = OnHost(source);
    if (device == nullptr) return fresh.tensor.CopyToHeap();
    const core::Tensor original = fresh.tensor;
    fresh.tensor.Attach(device->Allocate(original.bytes(), nullptr));
    device->Upload(original, fresh.tensor, nullptr);
    fresh.PutOn(device, *session);
  });
}

TenonError* TenonValueDownload(const TenonValue* source, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    fresh.tensor = OnHost(source);
    if (!source->device) fresh.tensor.CopyToHeap();
  });
}

const TenonTensor* TenonValueTensor(const TenonValue* value) {
  return value != nullptr ? value->tensor.abi() : nullptr;
}

void TenonValueRetain(TenonValue* value) {
  if (value != nullptr) ++value->references;
}

void TenonValueRelease(TenonValue* value) {
  if (value != nullptr && --value->references == 0) delete value;
}
