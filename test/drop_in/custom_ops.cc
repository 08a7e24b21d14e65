// A library of custom operators for ONNX Runtime, which checks what the API tells its kernels.
//
//   Repeat   y = gain * x + bias, `times` times over. It returns statuses, and infers its type.
//   Spell    splits a word into letters. It has the older functions, which throw.

#include "test/drop_in/calls.h"

#define CHECK(condition) Check(condition, #condition)

namespace {

const OrtApi* the_api = nullptr;

constexpr size_t kFirst = 0;

void Check(bool condition, const char* text) {
  if (!condition) throw std::runtime_error(text);
}

template <class Body>
OrtStatus* StatusOf(const Body& body) {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return Ort().CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  }
}

ONNXTensorElementDataType ElementOf(OrtTypeInfo* given) {
  const Own type(given, Ort().ReleaseTypeInfo);
  return Get(Ort().GetTensorElementType, Get(Ort().CastTypeInfoToTensorInfo, type));
}

void CheckNode(const OrtKernelInfo* info) {
  CHECK(GetText(Ort().KernelInfo_GetNodeName, info) == "repeat");
  CHECK(GetText(Ort().KernelInfo_GetOperatorDomain, info) == "test");
  CHECK(GetText(Ort().KernelInfo_GetOperatorType, info) == "Repeat");
  CHECK(Get(Ort().KernelInfo_GetInputCount, info) == 2);
  CHECK(Get(Ort().KernelInfo_GetOutputCount, info) == 1);
  CHECK(GetText(Ort().KernelInfo_GetInputName, info, kFirst) == "x");
  CHECK(GetText(Ort().KernelInfo_GetOutputName, info, kFirst) == "r");
  CHECK(ElementOf(Get(Ort().KernelInfo_GetInputTypeInfo, info, kFirst)) ==
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  CHECK(ElementOf(Get(Ort().KernelInfo_GetOutputTypeInfo, info, kFirst)) ==
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
}

void CheckAttributes(const OrtKernelInfo* info) {
  CHECK(GetText(Ort().KernelInfoGetAttribute_string, info, "label") == "ab");
  CHECK(GetSized<int64_t>(Ort().KernelInfoGetAttributeArray_int64, info, "picks") ==
        std::vector<int64_t>({4, 5}));
  CHECK(GetSized<float>(Ort().KernelInfoGetAttributeArray_float, info, "weights") ==
        std::vector{1.5F});
  const Own allocator(Get(Ort().KernelInfoGetAllocator, info, OrtMemTypeDefault),
                      Ort().ReleaseAllocator);
  const Own table(Get(Ort().KernelInfoGetAttribute_tensor, info, "table", allocator),
                  Ort().ReleaseValue);
  CHECK(NumbersOf<int32_t>(table) == std::vector({6, 7}));
  float number = 0;
  CHECK(Fails(Ort().KernelInfoGetAttribute_float(info, "absent", &number)));
  CHECK(Fails(Ort().KernelInfoGetAttribute_float(info, "times", &number)));
}

void Log(const OrtLogger* logger, const char* message) {
  const OrtLoggingLevel level = Get(Ort().Logger_GetLoggingSeverityLevel, logger);
  if (level < ORT_LOGGING_LEVEL_FATAL) {
    Ok(Ort().Logger_LogMessage(logger, level, message, "file", 1, "Log"));
  }
}

class Repeat {
 public:
  explicit Repeat(const OrtKernelInfo* info)
      : info_(Get(Ort().CopyKernelInfo, info), Ort().ReleaseKernelInfo) {
    CheckNode(info);
    CheckAttributes(info_);
    int is_constant = 1;
    Ok(Ort().KernelInfoGetConstantInput_tensor(info, 0, &is_constant, &bias_));
    CHECK(is_constant == 0);
    Ok(Ort().KernelInfoGetConstantInput_tensor(info, 1, &is_constant, &bias_));
    CHECK(is_constant != 0);
    const Own config(Get(Ort().KernelInfo_GetConfigEntries, info), Ort().ReleaseKeyValuePairs);
    CHECK(Ort().GetKeyValue(config, "test.refuse") == nullptr);
    Log(Get(Ort().KernelInfo_GetLogger, info), "created");
  }

  void Compute(OrtKernelContext* context) const {
    CHECK(Get(Ort().KernelContext_GetInputCount, context) == 2);
    CHECK(Get(Ort().KernelContext_GetOutputCount, context) == 1);
    CHECK(Get(Ort().KernelContext_GetGPUComputeStream, context) == nullptr);
    CHECK(NumbersOf(Get(Ort().KernelContext_GetInput, context, kFirst + 1)) == NumbersOf(bias_));
    Log(Get(Ort().KernelContext_GetLogger, context), "computing");
    const OrtValue* input = Get(Ort().KernelContext_GetInput, context, kFirst);
    const std::vector<float> x = NumbersOf(input);
    Check(!x.empty(), "there is nothing to repeat");

    const OrtMemoryInfo* memory = Get(Ort().GetTensorMemoryInfo, input);
    const Own allocator(Get(Ort().KernelContext_GetAllocator, context, memory),
                        Ort().ReleaseAllocator);
    auto* scaled = static_cast<float*>(
        Get(Ort().KernelContext_GetScratchBuffer, context, memory, 4 * x.size()));
    const float gain = Get(Ort().KernelInfoGetAttribute_float, info_, "gain");
    for (size_t i = 0; i < x.size(); ++i) scaled[i] = gain * x[i] + NumbersOf(bias_)[0];

    const int64_t length = std::ssize(x) * Get(Ort().KernelInfoGetAttribute_int64, info_, "times");
    OrtValue* output = Get(Ort().KernelContext_GetOutput, context, kFirst, &length, size_t{1});
    auto* y = static_cast<float*>(Get(Ort().GetTensorMutableData, output));
    auto copy = [&](size_t i) { y[i] = scaled[i % x.size()]; };
    const auto call = [](void* self, size_t i) { (*static_cast<decltype(copy)*>(self))(i); };
    Ok(Ort().KernelContext_ParallelFor(context, call, length, 4, &copy));
    Ok(Ort().AllocatorFree(allocator, scaled));
  }

  static void Infer(OrtShapeInferContext* context) {
    CHECK(Get(Ort().ShapeInferContext_GetInputCount, context) == 2);
    int64_t picks[2] = {};
    size_t size = 0;
    const OrtOpAttr* attribute = Get(Ort().ShapeInferContext_GetAttribute, context, "picks");
    CHECK(Fails(Ort().ReadOpAttr(attribute, ORT_OP_ATTR_INTS, picks, 8, &size)) && size == 16);
    Ok(Ort().ReadOpAttr(attribute, ORT_OP_ATTR_INTS, picks, 16, &size));
    CHECK(picks[1] == 5);
    const OrtTensorTypeAndShapeInfo* input =
        Get(Ort().ShapeInferContext_GetInputTypeShape, context, kFirst);
    Ok(Ort().ShapeInferContext_SetOutputTypeShape(context, 0, input));
  }

 private:
  Own<OrtKernelInfo> info_;
  const OrtValue* bias_ = nullptr;
};

void Spell(void* /*kernel*/, OrtKernelContext* context) {
  const std::string word = TextAt(Get(Ort().KernelContext_GetInput, context, kFirst), 0);
  Check(!word.empty(), "there is nothing to spell");
  const int64_t length = std::ssize(word);
  OrtValue* letters = Get(Ort().KernelContext_GetOutput, context, kFirst, &length, size_t{1});
  for (size_t i = 0; i < word.size(); ++i) {
    Ok(Ort().FillStringTensorElement(letters, word.substr(i, 1).c_str(), i));
  }
}

template <auto kResult>
auto Constant(const OrtCustomOp* /*op*/) {
  return kResult;
}
template <auto kResult>
auto ForEach(const OrtCustomOp* /*op*/, size_t /*index*/) {
  return kResult;
}
const char* OnAnyProvider(const OrtCustomOp* /*op*/) { return nullptr; }

constexpr OrtCustomOp kRepeat = {
    .version = ORT_API_VERSION,
    .GetName = [](const OrtCustomOp*) { return "Repeat"; },
    .GetExecutionProviderType = OnAnyProvider,
    .GetInputType = ForEach<ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED>,
    .GetInputTypeCount = Constant<size_t{2}>,
    .GetOutputType = ForEach<ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED>,
    .GetOutputTypeCount = Constant<size_t{1}>,
    .KernelDestroy = [](void* kernel) { delete static_cast<Repeat*>(kernel); },
    .GetInputCharacteristic = ForEach<INPUT_OUTPUT_REQUIRED>,
    .GetOutputCharacteristic = ForEach<INPUT_OUTPUT_REQUIRED>,
    .GetInputMemoryType = ForEach<OrtMemTypeDefault>,
    .GetVariadicInputMinArity = Constant<1>,
    .GetVariadicInputHomogeneity = Constant<0>,
    .GetVariadicOutputMinArity = Constant<1>,
    .GetVariadicOutputHomogeneity = Constant<0>,
    .CreateKernelV2 = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo* info,
                         void** kernel) { return StatusOf([&] { *kernel = new Repeat(info); }); },
    .KernelComputeV2 =
        [](void* kernel, OrtKernelContext* context) {
          return StatusOf([&] { static_cast<Repeat*>(kernel)->Compute(context); });
        },
    .InferOutputShapeFn =
        [](const OrtCustomOp*, OrtShapeInferContext* context) {
          return StatusOf([&] { Repeat::Infer(context); });
        }};

constexpr OrtCustomOp kSpell = {
    .version = 15,
    .CreateKernel = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*) -> void* {
      return nullptr;
    },
    .GetName = [](const OrtCustomOp*) { return "Spell"; },
    .GetExecutionProviderType = OnAnyProvider,
    .GetInputType = ForEach<ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING>,
    .GetInputTypeCount = Constant<size_t{1}>,
    .GetOutputType = ForEach<ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING>,
    .GetOutputTypeCount = Constant<size_t{1}>,
    .KernelCompute = Spell,
    .KernelDestroy = [](void*) {},
    .GetInputCharacteristic = ForEach<INPUT_OUTPUT_REQUIRED>,
    .GetOutputCharacteristic = ForEach<INPUT_OUTPUT_REQUIRED>,
    .GetInputMemoryType = ForEach<OrtMemTypeDefault>,
    .GetVariadicInputMinArity = Constant<1>,
    .GetVariadicInputHomogeneity = Constant<0>,
    .GetVariadicOutputMinArity = Constant<1>,
    .GetVariadicOutputHomogeneity = Constant<0>};

Own<OrtCustomOpDomain> MakeDomain() {
  const Own domain(Get(Ort().CreateCustomOpDomain, "test"), Ort().ReleaseCustomOpDomain);
  Ok(Ort().CustomOpDomain_Add(domain, &kRepeat));
  Ok(Ort().CustomOpDomain_Add(domain, &kSpell));
  return domain;
}

}  // namespace

const OrtApi& Ort() { return *the_api; }

extern "C" [[gnu::visibility("default")]] OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                                                       const OrtApiBase* base) {
  the_api = base->GetApi(ORT_API_VERSION);
  static const Own kDomain = MakeDomain();
  return Ort().AddCustomOpDomain(options, kDomain);
}
