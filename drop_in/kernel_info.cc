// What a custom operator may ask about its node before a run.

#include <cstring>

#include "drop_in/kernel.h"
#include "tenon/node.hpp"

struct OrtShapeInferContext {
  std::vector<OrtOpAttr> attributes;
  // ONNX Runtime declares the context const, also where it hands these out or changes them.
  mutable std::vector<OrtTensorTypeAndShapeInfo> inputs{};
  mutable std::map<size_t, ONNXTensorElementDataType> output_types{};
};

namespace tenon::drop_in {
namespace {

using Operands = std::vector<OrtKernelInfo::Operand>;

std::vector<OrtOpAttr> CopyAttributes(const TenonNode& node) {
  std::vector<OrtOpAttr> attributes;
  for (const TenonTensor* given : std::span(node.attributes.items, node.attributes.count)) {
    Value copy = Value::Allocate(TensorView(given).type(), TensorView(given).shape());
    std::copy_n(static_cast<const std::byte*>(given->data), copy.view().bytes(),
                static_cast<std::byte*>(copy.view().data()));
    attributes.push_back({given->name, OrtValue(std::move(copy))});
  }
  return attributes;
}

Operands DescribeOperands(const TenonTensors& tensors) {
  Operands operands(tensors.count);
  for (size_t i = 0; i < tensors.count; ++i) {
    const TensorView tensor(tensors.items[i]);
    if (tensor) operands[i] = {std::string(tensor.name()), {DescribeTensor(tensor)}};
  }
  return operands;
}

// A kernel may keep a constant's address, so this copies it to memory that never moves. The host
// then frees the original.
OrtValue KeepConstant(const TenonCall& call, TensorView input) {
  const void* data = call.host->constant(&call, input.get());
  if (data != nullptr && input.type() != kString && input.count() > 0) {
    int32_t is_fresh = 0;
    void* copy = call.host->pack(&call, input.get(), "plain", input.bytes(), &is_fresh);
    if (copy != nullptr && is_fresh != 0) std::memcpy(copy, data, input.bytes());
    data = copy;
  }
  if (data == nullptr && input.count() > 0) Fail(TENON_OUT_OF_MEMORY, "out of memory");
  return OrtValue(Value::Wrap(input.type(), input.shape(), data));
}

const OrtKernelInfo::Operand& OperandAt(const Operands& operands, size_t index) {
  Require(index < operands.size(), "the node has no operand ", index);
  return operands[index];
}

const OrtOpAttr& FindAttribute(const std::vector<OrtOpAttr>& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &OrtOpAttr::name);
  if (found == attributes.end()) {
    Fail(TENON_PROVIDER_ERROR, "the node has no attribute \"", name, "\"");
  }
  return *found;
}

const OrtValue& Expect(const OrtOpAttr& attribute, ElementType type, size_t rank) {
  const TensorView given = attribute.value.view();
  if (given.type() != type || given.rank() != rank) {
    Fail(TENON_PROVIDER_ERROR, "the attribute \"", attribute.name, "\" is not ",
         rank == 0 ? "one " : "a list of ", type);
  }
  return attribute.value;
}

template <class Number>
std::span<const Number> Numbers(const OrtKernelInfo& info, std::string_view name, size_t rank) {
  const TensorView list =
      Expect(FindAttribute(info.attributes, name), kTypeOf<Number>, rank).view();
  return list.As<const Number>();
}

// The form that ReadOpAttr gives. Each string of a list ends in a zero, but a single one does not.
std::string Serialize(const OrtOpAttr& attribute, OrtOpAttrType type) {
  constexpr ElementType kTypes[] = {kInt64, kFloat32, kString};
  Require(type >= ORT_OP_ATTR_INT && type <= ORT_OP_ATTR_STRINGS,
          "only numbers and strings can be read this way");
  const size_t rank = (type - ORT_OP_ATTR_INT) % 2;
  const OrtValue& value = Expect(attribute, kTypes[(type - ORT_OP_ATTR_INT) / 2], rank);
  if (value.holds_numbers()) {
    return {static_cast<const char*>(value.view().data()), value.view().bytes()};
  }
  std::string joined;
  for (const std::string& text : value.Texts()) joined.append(text.c_str(), text.size() + rank);
  return joined;
}

void DefineAttributeEntries(OrtApi& api) {
  using Info = OrtKernelInfo;
  Define(api.KernelInfoGetAttribute_float,
         [](const Info& info, std::string_view name) { return Numbers<float>(info, name, 0)[0]; });
  Define(api.KernelInfoGetAttribute_int64, [](const Info& info, std::string_view name) {
    return Numbers<int64_t>(info, name, 0)[0];
  });
  Define(api.KernelInfoGetAttribute_string,
         [](const Info& info, std::string_view name, char* target, size_t& size) {
           const OrtValue& text = Expect(FindAttribute(info.attributes, name), kString, 0);
           CopyIfFits(text.Texts()[0], target, size);
         });
  Define(api.KernelInfoGetAttributeArray_float,
         [](const Info& info, std::string_view name, float* target, size_t& size) {
           CopyIfFits(Numbers<float>(info, name, 1), target, size);
         });
  Define(api.KernelInfoGetAttributeArray_int64,
         [](const Info& info, std::string_view name, int64_t* target, size_t& size) {
           CopyIfFits(Numbers<int64_t>(info, name, 1), target, size);
         });
  Define(api.KernelInfoGetAttribute_tensor,
         [](const Info& info, std::string_view name, OrtAllocator& allocator) {
           const Value value = FindAttribute(info.attributes, name).value.Current();
           return new OrtValue(OrtValue::CopyOf(value.view(), allocator));
         });
  Define(api.ReadOpAttr, [](const OrtOpAttr& attribute, OrtOpAttrType type, void* target,
                            size_t room, size_t& size) {
    const std::string bytes = Serialize(attribute, type);
    size = bytes.size();
    Require(size <= room, "the attribute takes ", size, " bytes, but the buffer has ", room);
    std::ranges::copy(bytes, Array(static_cast<char*>(target), room).begin());
  });
}

void DefineInferenceEntries(OrtApi& api) {
  using Context = OrtShapeInferContext;
  Define(api.ShapeInferContext_GetInputCount,
         [](const Context& context) { return context.inputs.size(); });
  Define(api.ShapeInferContext_GetInputTypeShape, [](const Context& context, size_t index) {
    Require(index < context.inputs.size(), "the node has no input ", index);
    return &context.inputs[index];
  });
  Define(api.ShapeInferContext_GetAttribute, [](const Context& context, std::string_view name) {
    return &FindAttribute(context.attributes, name);
  });
  Define(api.ShapeInferContext_SetOutputTypeShape,
         [](const Context& context, size_t index, const OrtTensorTypeAndShapeInfo& info) {
           context.output_types[index] = info.type;
         });
}

}  // namespace

OrtKernelInfo DescribeNode(const CustomOpProvider& provider, const TenonCall& call) {
  const TenonNode& node = *call.node;
  OrtKernelInfo info = {&provider,
                        node.name,
                        node.domain,
                        node.op,
                        CopyAttributes(node),
                        DescribeOperands(node.inputs),
                        DescribeOperands(node.outputs)};
  for (size_t i = 0; i < node.inputs.count; ++i) {
    const TensorView input(node.inputs.items[i]);
    if (input && input.is_constant()) info.inputs[i].constant = KeepConstant(call, input);
  }
  return info;
}

ElementType InferredType(const OrtCustomOp& op, const TenonNode& node, size_t output) {
  if (op.version < 17 || op.InferOutputShapeFn == nullptr) return kUndefined;
  OrtShapeInferContext context = {CopyAttributes(node)};
  for (const TenonTensor* input : std::span(node.inputs.items, node.inputs.count)) {
    context.inputs.push_back(input != nullptr ? DescribeTensor(TensorView(input))
                                              : OrtTensorTypeAndShapeInfo());
  }
  ThrowIfFailed(op.InferOutputShapeFn(&op, &context));
  return FromPeer(context.output_types[output]);
}

void DefineKernelInfoEntries(OrtApi& api) {
  using Info = OrtKernelInfo;
  DefineAttributeEntries(api);
  DefineInferenceEntries(api);
  Define(api.CopyKernelInfo, [](const Info& info) { return new Info(info); });
  api.ReleaseKernelInfo = Delete;
  Define(api.KernelInfo_GetNodeName,
         [](const Info& info, char* target, size_t& size) { CopyIfFits(info.name, target, size); });
  Define(api.KernelInfo_GetOperatorDomain, [](const Info& info, char* target, size_t& size) {
    CopyIfFits(info.domain, target, size);
  });
  Define(api.KernelInfo_GetOperatorType,
         [](const Info& info, char* target, size_t& size) { CopyIfFits(info.op, target, size); });
  Define(api.KernelInfo_GetInputCount, [](const Info& info) { return info.inputs.size(); });
  Define(api.KernelInfo_GetOutputCount, [](const Info& info) { return info.outputs.size(); });
  Define(api.KernelInfo_GetInputName,
         [](const Info& info, size_t index, char* target, size_t& size) {
           CopyIfFits(OperandAt(info.inputs, index).name, target, size);
         });
  Define(api.KernelInfo_GetOutputName,
         [](const Info& info, size_t index, char* target, size_t& size) {
           CopyIfFits(OperandAt(info.outputs, index).name, target, size);
         });
  Define(api.KernelInfo_GetInputTypeInfo, [](const Info& info, size_t index) {
    return new OrtTypeInfo(OperandAt(info.inputs, index).type);
  });
  Define(api.KernelInfo_GetOutputTypeInfo, [](const Info& info, size_t index) {
    return new OrtTypeInfo(OperandAt(info.outputs, index).type);
  });
  Define(api.KernelInfoGetConstantInput_tensor,
         [](const Info& info, size_t index, int& is_constant, const OrtValue*& value) {
           const std::optional<OrtValue>& constant = OperandAt(info.inputs, index).constant;
           is_constant = constant ? 1 : 0;
           if (constant) value = &*constant;
         });
  Define(api.KernelInfo_GetLogger, [](const Info& info) { return &info.provider->logger(); });
  Define(api.KernelInfo_GetConfigEntries,
         [](const Info& info) { return new OrtKeyValuePairs(info.provider->config()); });
  Define(api.KernelInfoGetAllocator, [](const Info&, OrtMemType) { return &HostAllocator(); });
}

}  // namespace tenon::drop_in
