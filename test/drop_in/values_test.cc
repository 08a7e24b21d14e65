// Tensors, strings, sequences and maps, and the descriptions of their types.

#include "test/drop_in/fixture.h"

namespace {

constexpr ONNXTensorElementDataType kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;

using Values = WithEnv;

TEST_F(Values, DescribeThemselves) {
  const Own value = Numbers({2, 3}, {0, 1, 2, 3, 4, 5});
  EXPECT_EQ(Get(Ort().IsTensor, value), 1);
  EXPECT_EQ(Get(Ort().IsSparseTensor, value), 0);
  EXPECT_EQ(Get(Ort().HasValue, value), 1);
  EXPECT_EQ(Get(Ort().GetValueType, value), ONNX_TYPE_TENSOR);
  EXPECT_STREQ(Get(Ort().MemoryInfoGetName, Get(Ort().GetTensorMemoryInfo, value)), "Cpu");
  const Own type = OwnType(Get(Ort().GetTypeInfo, value));
  const OrtTensorTypeAndShapeInfo* tensor = Get(Ort().CastTypeInfoToTensorInfo, type);
  EXPECT_EQ(Get(Ort().GetTensorElementType, tensor), kFloat);
  EXPECT_EQ(Get(Ort().GetTensorShapeElementCount, tensor), 6);
  EXPECT_EQ(Get(Ort().CastTypeInfoToSequenceTypeInfo, type), nullptr);

  ONNXTensorElementDataType element = {};
  const int64_t* dims = nullptr;
  size_t rank = 0;
  Ok(Ort().GetTensorElementTypeAndShapeDataReference(value, &element, &dims, &rank));
  EXPECT_EQ(element, kFloat);
  EXPECT_THAT(std::vector(dims, dims + rank), ElementsAre(2, 3));

  const int64_t inside[] = {1, 1};
  const int64_t outside[] = {1, 3};
  EXPECT_EQ(*static_cast<float*>(Get(Ort().TensorAt, value, &inside[0], size_t{2})), 4);
  void* none = nullptr;
  EXPECT_EQ(CodeOf(Ort().TensorAt(value, outside, 2, &none)), ORT_INVALID_ARGUMENT);
  EXPECT_TRUE(Fails(Ort().GetValueCount(value, &rank)));
}

TEST_F(Values, OfNarrowTypesArePacked) {
  for (const auto& [type, bytes] : {std::pair(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4, 5),
                                    std::pair(ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2, 3),
                                    std::pair(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2, 3)}) {
    if (bytes == 3 && !IsTenon()) continue;  // ONNX Runtime 1.24 cannot create these yet.
    const Own value = NewTensor(type, {9});
    const Own info(Get(Ort().GetTensorTypeAndShape, value), Ort().ReleaseTensorTypeAndShapeInfo);
    EXPECT_EQ(Get(Ort().GetTensorElementType, info), type);
    EXPECT_EQ(Get(Ort().GetTensorSizeInBytes, value), bytes);
  }
}

TEST_F(Values, RefuseBadShapesAndShortBuffers) {
  std::vector<float> data(4);
  const int64_t five = 5;
  const int64_t negative = -2;
  OrtValue* none = nullptr;
  EXPECT_EQ(CodeOf(Ort().CreateTensorWithDataAsOrtValue(CpuMemory(), data.data(), 16, &five, 1,
                                                        kFloat, &none)),
            ORT_INVALID_ARGUMENT);
  EXPECT_TRUE(Fails(Ort().CreateTensorAsOrtValue(Allocator(), &negative, 1, kFloat, &none)));
  EXPECT_EQ(none, nullptr);
  EXPECT_EQ(Get(Ort().GetTensorMutableData, Over(data, {2, 2})), data.data());
}

TEST_F(Values, GiveTheirMemoryBackToTheProgramsAllocator) {
  CountingAllocator own;
  const int64_t three = 3;
  {
    const Own allocated =
        OwnValue(Get(Ort().CreateTensorAsOrtValue, &own, &three, size_t{1}, kFloat));
    const Own adopted = OwnValue(Get(Ort().CreateTensorWithDataAndDeleterAsOrtValue, &own,
                                     own.Alloc(&own, 12), size_t{12}, &three, size_t{1}, kFloat));
    EXPECT_EQ(own.blocks, 2);
  }
  EXPECT_EQ(own.blocks, 0);
}

TEST_F(Values, AreCopied) {
  if (!IsTenon()) GTEST_SKIP() << "ONNX Runtime copies only for a plug-in's devices.";
  const Own target = Numbers({1, 2}, {0, 0});
  const OrtValue* source = x;
  OrtValue* plain = target;
  Ok(Ort().CopyTensors(env, &source, &plain, nullptr, 1));
  EXPECT_THAT(NumbersOf(target), ElementsAre(1, 2));
  const Own shorter = Numbers({1}, {0});
  plain = shorter;
  EXPECT_TRUE(Fails(Ort().CopyTensors(env, &source, &plain, nullptr, 1)));
}

TEST(ShapeInfo, KeepsWhatIsSet) {
  const Own info(Get(Ort().CreateTensorTypeAndShapeInfo), Ort().ReleaseTensorTypeAndShapeInfo);
  const int64_t dims[] = {-1, 4};
  const char* names[] = {"rows", ""};
  Ok(Ort().SetTensorElementType(info, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8));
  Ok(Ort().SetDimensions(info, dims, 2));
  Ok(Ort().SetSymbolicDimensions(info, names, 2));
  EXPECT_EQ(Get(Ort().GetTensorElementType, info), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8);
  EXPECT_TRUE(Ort().TensorTypeAndShape_HasShape(info));
  EXPECT_THAT(DimsOf(info), ElementsAre(-1, 4));
  const char* found[2] = {};
  Ok(Ort().GetSymbolicDimensions(info, found, 2));
  EXPECT_STREQ(found[0], "rows");
}

TEST_F(Values, HoldStrings) {
  const Own value = Strings({"old", "", "größe"});
  Ok(Ort().FillStringTensorElement(value, "longer than a short string", 0));
  std::copy_n("a\0b", 3,
              Get(Ort().GetResizedStringTensorElementBuffer, value, size_t{1}, size_t{3}));
  const Own result = Compute(Open("texts"), {{"a", value}}, "b");
  EXPECT_EQ(TextAt(result, 2), "größegröße");

  std::string all(Get(Ort().GetStringTensorDataLength, value), '?');
  std::vector<size_t> offsets(3);
  Ok(Ort().GetStringTensorContent(value, all.data(), all.size(), offsets.data(), 3));
  EXPECT_EQ(all, std::string("longer than a short stringa\0bgröße", 36));
  EXPECT_THAT(offsets, ElementsAre(0, 26, 29));

  const char* one = "one";
  size_t length = 0;
  EXPECT_TRUE(Fails(Ort().GetStringTensorContent(value, all.data(), 35, offsets.data(), 3)));
  EXPECT_TRUE(Fails(Ort().GetStringTensorContent(value, all.data(), 36, offsets.data(), 2)));
  EXPECT_TRUE(Fails(Ort().GetStringTensorElement(value, 2, 0, all.data())));
  EXPECT_TRUE(Fails(Ort().GetStringTensorElementLength(value, 3, &length)));
  EXPECT_TRUE(Fails(Ort().GetStringTensorDataLength(x, &length)));
  EXPECT_TRUE(Fails(Ort().FillStringTensor(value, &one, 1)));
}

TEST_F(Values, InContainersOutliveTheirOwnHandles) {
  const Own list = Composed(ONNX_TYPE_SEQUENCE, {Numbers({2}, {1, 2}), Numbers({1}, {3})});
  const Own table = Composed(ONNX_TYPE_MAP, {Numbers<int64_t>({2}, {5, 7}), Numbers({2}, {8, 9})});
  EXPECT_EQ(Get(Ort().GetValueType, list), ONNX_TYPE_SEQUENCE);
  EXPECT_EQ(Get(Ort().GetValueType, table), ONNX_TYPE_MAP);
  EXPECT_EQ(Get(Ort().IsTensor, list), 0);
  EXPECT_THAT(NumbersOf(ItemOf(list, 1)), ElementsAre(3));
  const Own session = Open("containers");
  const Feeds feeds = {{"list", list}, {"table", table}};
  EXPECT_THAT(NumbersOf(Compute(session, feeds, "joined")), ElementsAre(1, 2, 3));
  EXPECT_EQ(Get(Ort().HasValue, Compute(session, feeds, "same")), 0);

  const Own row = ItemOf(Compute(session, feeds, "rows"), 0);
  EXPECT_EQ(Get(Ort().GetValueCount, row), 2);
  EXPECT_THAT(NumbersOf<int64_t>(ItemOf(row, 0)), ElementsAre(1, 2));
  EXPECT_THAT(NumbersOf(ItemOf(row, 1)), ElementsAre(8, 9));

  const Own tables = Composed(ONNX_TYPE_SEQUENCE, {table, row, table});
  EXPECT_EQ(Get(Ort().GetValueCount, tables), 3);
  OrtValue* none = nullptr;
  EXPECT_TRUE(Fails(TryRun(session, {{"list", tables}, {"table", table}}, "joined", &none)));
  EXPECT_TRUE(Fails(Ort().GetValue(list, 2, Allocator(), &none)));
  EXPECT_THROW(Composed(ONNX_TYPE_SEQUENCE, {x, Numbers<int64_t>({1}, {1})}), std::runtime_error);
  EXPECT_THROW(Composed(ONNX_TYPE_MAP, {Numbers<int64_t>({1}, {1}), Numbers({2}, {1, 2})}),
               std::runtime_error);
}

TEST_F(Values, OfAMapMayHaveStringsAsKeys) {
  const Own table =
      Composed(ONNX_TYPE_MAP, {Strings({"a key that is not short"}), Numbers({1}, {4})});
  EXPECT_EQ(TextAt(ItemOf(table, 0), 0), "a key that is not short");
}

TEST_F(Values, OfContainersAreDescribedByNestedTypes) {
  const Own session = Open("containers");
  const auto element_of = [](const OrtTypeInfo* type) {
    return Get(Ort().GetTensorElementType, Get(Ort().CastTypeInfoToTensorInfo, type));
  };
  const Own rows = OwnType(Get(Ort().SessionGetOutputTypeInfo, session, size_t{1}));
  EXPECT_EQ(Get(Ort().GetOnnxTypeFromTypeInfo, rows), ONNX_TYPE_SEQUENCE);
  EXPECT_EQ(Get(Ort().CastTypeInfoToTensorInfo, rows), nullptr);
  const Own row =
      OwnType(Get(Ort().GetSequenceElementType, Get(Ort().CastTypeInfoToSequenceTypeInfo, rows)));
  const OrtMapTypeInfo* map = Get(Ort().CastTypeInfoToMapTypeInfo, row);
  EXPECT_EQ(Get(Ort().GetMapKeyType, map), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
  EXPECT_EQ(element_of(OwnType(Get(Ort().GetMapValueType, map))), kFloat);

  const Own maybe = OwnType(Get(Ort().SessionGetInputTypeInfo, session, size_t{2}));
  EXPECT_EQ(Get(Ort().GetOnnxTypeFromTypeInfo, maybe), ONNX_TYPE_OPTIONAL);
  const OrtOptionalTypeInfo* optional = Get(Ort().CastTypeInfoToOptionalTypeInfo, maybe);
  EXPECT_EQ(element_of(OwnType(Get(Ort().GetOptionalContainedTypeInfo, optional))), kFloat);
  const char* denotation = nullptr;
  size_t length = 1;
  Ok(Ort().GetDenotationFromTypeInfo(maybe, &denotation, &length));
  EXPECT_EQ(length, 0);
}

}  // namespace
