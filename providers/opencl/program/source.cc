#include "providers/opencl/program/source.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace tenon::opencl {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "embedded_files.inc"
};

std::string_view StorageName(ElementType type) {
  switch (type) {
    case kFloat32:
      return "float";
    case kFloat16:
      return "half";
    case kInt64:
      return "long";
    case kInt32:
      return "int";
    case kInt8:
      return "char";
    default:
      return "uchar";
  }
}

std::string_view ValueName(ElementType type) {
  return type == kFloat16 ? "float" : StorageName(type);
}

std::string Load(ElementType storage, const std::string& buffer, const std::string& index) {
  return storage == kFloat16 ? Text("vload_half(", index, ", ", buffer, ")")
                             : Text(buffer, "[", index, "]");
}

std::string Input(ElementType storage, const std::string& name) {
  return Text("global const ", StorageName(storage), "* ", name, ", ");
}

// Writes the OpenCL function `finish`, which applies the epilogue to one element and stores the
// result. The macro STORE calls it.
class Epilogue {
 public:
  explicit Epilogue(const Operands& operands) {
    ElementType type = operands.type;
    for (const EpilogueStep& step : operands.epilogue) {
      Add(step);
      type = step.type;
    }
    parameters_ += Text("global ", StorageName(operands.output), "* output");
    if (operands.output != kFloat16) {
      body_ += Text("  output[i] = ", Last(), ";\n");
    } else {
      body_ += Text("  vstore_half_rte(", type == kFloat16 ? "" : "within_half", "(", Last(),
                    "), i, output);\n");
    }
  }

  const std::string& parameters() const { return parameters_; }

  std::string Write() const {
    return Text("void finish(int i, Value v0, ", parameters_, ") {\n", body_, "}\n",
                Define("STORE(i, value)", "finish(i, value, ", arguments_, "output)"));
  }

 private:
  std::string Last() const { return Text("v", steps_); }

  void Add(const EpilogueStep& step) {
    std::vector<std::string> names;
    names.reserve(step.inputs.size());
    for (const ElementType storage : step.inputs) {
      names.push_back(storage == kUndefined ? Last() : AddOperand(storage));
    }
    std::string expression = step.expression;
    for (size_t at = 0; (at = expression.find('$', at)) != std::string::npos;) {
      expression.replace(at, 2, names[expression[at + 1] - '0']);
    }
    ++steps_;
    body_ += Text("  const ", ValueName(step.type), " ", Last(), " = ", expression, ";\n");
  }

  std::string AddOperand(ElementType storage) {
    const std::string buffer = Text("operand", operands_);
    const std::string walk = Text("walk", operands_);
    std::string name = Text("x", operands_++);
    parameters_ += Text(Input(storage, buffer), "const Walk ", walk, ", ");
    arguments_ += Text(buffer, ", ", walk, ", ");
    body_ += Text("  const ", ValueName(storage), " ", name, " = ",
                  Load(storage, buffer, Text("locate(", walk, ", i)")), ";\n");
    return name;
  }

  int steps_ = 0;
  int operands_ = 0;
  std::string parameters_;
  std::string arguments_;
  std::string body_;
};

}  // namespace

std::string Literal(float value) { return Text("as_float(", std::bit_cast<uint32_t>(value), "U)"); }

std::string_view EmbeddedFile(std::string_view name) {
  return std::ranges::find(kFiles, name, [](const auto& file) { return file.first; })->second;
}

std::string WriteProgram(const Template& kernel, const Operands& operands) {
  std::string text = Text("// ", kernel.files.back());
  for (const EpilogueStep& step : operands.epilogue) text += Text("; ", step.expression);
  text += Text("\n", EmbeddedFile("common"), EmbeddedFile("functions"), kernel.defines, "typedef ",
               ValueName(operands.type), " Value;\n");
  std::string inputs;
  for (size_t i = 0; i < operands.inputs.size(); ++i) {
    if (operands.inputs[i] == kUndefined) continue;
    // Only the kernel's own parameters are restrict, because Oclgrind cannot run a restrict
    // parameter of an inlined function.
    inputs += Input(operands.inputs[i], Text("restrict input", i));
    text += Define(Text("LOAD", i, "(i)"), Load(operands.inputs[i], Text("input", i), "i"));
  }
  const Epilogue epilogue(operands);
  text += epilogue.Write() + Define("OPERANDS", inputs, epilogue.parameters());
  for (const std::string_view file : kernel.files) text += EmbeddedFile(file);
  return text;
}

}  // namespace tenon::opencl
