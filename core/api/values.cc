// The C functions for values.

#include "core/api/handles.h"
#include "core/base/errors.h"
#include "core/base/features.h"
#include "core/compiler/import/import.h"

namespace core = tenon::core;
using tenon::Require;

namespace {

core::Tensor Describe(TenonElementType number, int64_t rank, const int64_t* dims) {
  const auto type = static_cast<tenon::ElementType>(number);
  Require(Bits(type) != 0, "there is no element type ", number);
  Require(rank == 0 || (rank > 0 && dims != nullptr),
          "the rank is negative or the dimensions null");

  core::Tensor tensor(type, {dims, static_cast<size_t>(rank)});
  Require(tensor.has_size(), "a dimension is negative");
  return tensor;
}

core::Tensor OnHost(const TenonValue* value) {
  Require(value != nullptr, "the value is null");
  if (value->device) return value->device->Fetch(value->tensor);
  core::Tensor view(value->tensor.type());
  view.Share(value->tensor);
  if (view.has_spare_room()) view.CopyToHeap();
  return view;
}

void RequireItemsFit(const core::Tensor& container) {
  const auto items = container.items();
  for (const auto& item : items) {
    const bool may_be_map = container.kind() == TENON_KIND_SEQUENCE;
    Require(item->kind() == items[0]->kind() && (item->kind() == TENON_KIND_TENSOR ||
                                                 (may_be_map && item->kind() == TENON_KIND_MAP)),
            "a container can only be made of tensors, or a sequence of maps");
    const bool is_keys = container.kind() == TENON_KIND_MAP && &item == items.data();
    Require(is_keys || item->type() == container.type(), "an item is ", item->type(), ", not ",
            container.type());
  }
  if (container.kind() == TENON_KIND_MAP) {
    Require(items.size() == 2 && items[0]->rank() == 1 &&
                tenon::SameShape(items[0]->shape(), items[1]->shape()),
            "a map is made of two vectors of one length");
  } else if (container.kind() != TENON_KIND_SEQUENCE) {
    Require(container.kind() == TENON_KIND_NONE && items.empty(), "no container of kind ",
            container.kind(), " has ", items.size(), " items");
  }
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
    const core::Tensor wanted = Describe(type, rank, dims);
    fresh.tensor = core::Tensor::Allocate(wanted.type(), wanted.shape());
  });
}

TenonError* TenonValueCompose(int32_t kind, TenonElementType type, TenonValue* const* items,
                              size_t count, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    Require(items != nullptr || count == 0, "the items are null");
    core::Tensor::Items shared;
    for (const TenonValue* item : std::span(items, count)) {
      shared.push_back(std::make_shared<core::Tensor>(OnHost(item)));
    }
    fresh.tensor =
        core::Tensor::Container(kind, Describe(type, 0, nullptr).type(), std::move(shared));
    RequireItemsFit(fresh.tensor);
  });
}

TenonError* TenonValueItem(const TenonValue* container, size_t index, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    Require(container != nullptr && container->tensor.kind() != TENON_KIND_TENSOR &&
                index < container->tensor.items().size(),
            "the value is no container, or has no item ", index);
    fresh.tensor = *container->tensor.items()[index];
  });
}

TenonError* TenonValueParse(const void* bytes, size_t length, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    Require(bytes != nullptr || length == 0, "the bytes are null");
    if constexpr (core::kHasCompiler) {
      fresh.tensor = core::ImportTensor({static_cast<const std::byte*>(bytes), length}, fresh.name);
      fresh.tensor.set_name(fresh.name.c_str());
    } else {
      tenon::Fail(TENON_UNSUPPORTED, "a build that is made from plans cannot read a TensorProto");
    }
  });
}

TenonError* TenonValueUpload(const TenonSession* session, const char* input,
                             const TenonValue* source, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    Require(session != nullptr && input != nullptr, "the session or the input's name is null");
    const core::Provider* device = session->session->executor().DeviceOfInput(input);
    fresh.tensor = OnHost(source);
    fresh.tensor.NormalizeBools();
    if (device == nullptr || !fresh.tensor.is_flat()) return fresh.tensor.CopyToHeap();
    const core::Tensor original = fresh.tensor;
    fresh.tensor.Attach(device->Allocate(original.bytes(), nullptr));
    device->Upload(original, fresh.tensor, nullptr);
    fresh.PutOn(device, session->session);
  });
}

TenonError* TenonValueDownload(const TenonValue* source, TenonValue** value) {
  return Create(value, [&](TenonValue& fresh) {
    fresh.tensor = OnHost(source);
    if (!fresh.tensor.is_sole_owner() || fresh.tensor.memory() != core::Memory::kHeap) {
      fresh.tensor.CopyToHeap();
    }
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
