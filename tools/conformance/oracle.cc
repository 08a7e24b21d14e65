#include "tools/conformance/oracle.h"

#include "tools/conformance/write_onnx.h"

namespace tenon::conformance {

void ComputeOutputs(Case& test) {
  const std::string model = SerializeModel(test);
  const Session session(std::as_bytes(std::span(model)), {.threads = 1, .optimize = false});
  const std::vector<Value> results = session.Run(test.inputs);
  for (size_t i = 0; i < results.size(); ++i) test.outputs[i].value = results[i];
}

Value Convert(const Value& value, ElementType type) {
  if (value.type() == type) return value;
  Case cast = {.opset = 19,
               .nodes = {{"Cast", {"x"}, {"y"}, {{"to", int64_t{type}}}}},
               .inputs = {{"x", value}},
               .outputs = {{"y"}}};
  ComputeOutputs(cast);
  return cast.outputs[0].value;
}

}  // namespace tenon::conformance
