#include "python/operators.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <span>
#include <tuple>
#include <vector>

#include "python/interpreter.h"
#include "python/values.h"
#include "tenon/provider.hpp"

namespace tenon::python {
namespace {

constinit thread_local CauseKeeper* innermost_keeper = nullptr;

class Table;

// One line of a table. Python owns the kernel, so that its garbage collector sees the cycle that
// forms when an operator's function refers to the session.
struct Line {
  const Table* table;
  std::string domain;
  std::string op;
  OpsetRange opsets;
  TypeSet types;
  nb::handle kernel;
  std::vector<int> output_types;
  bool has_infer;
};

// Before Python 3.12, the value of an error that C code has raised may be only its message.
nb::python_error Normalized(nb::python_error exception) {
  exception.restore();
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  PyErr_Restore(type, value, traceback);
  return {};
}

// Runs the body of a callback with the GIL, and gives the host what it throws.
template <class Body>
TenonError* InPython(const TenonCall* call, const Body& body) {
  const WithGil locked;
  return Guard(call, [&] {
    try {
      body();
    } catch (const nb::python_error& exception) {
      throw Error(TENON_PROVIDER_ERROR, CauseKeeper::Keep(Normalized(exception)));
    }
  });
}

// The host's memory lasts only for the call, and a function may keep its arguments.
nb::object CopyToPython(TensorView tensor) {
  return ToPython(Value::Wrap(tensor.type(), tensor.shape(), tensor.data()).Download());
}

// The element type and the shape, where a size that is not known is negative.
nb::object DescribeOperand(TensorView operand) {
  nb::list shape;
  for (const int64_t dim : operand.shape()) shape.append(dim);
  return nb::make_tuple(static_cast<int>(operand.type()),
                        operand.has_rank() ? nb::object(shape) : nb::none());
}

nb::object DescribeAttribute(TensorView attribute) {
  return nb::make_tuple(String(attribute.name()), CopyToPython(attribute));
}

// An operand that the node leaves out becomes None.
nb::list ConvertEach(TenonTensors tensors, nb::object (*convert)(TensorView)) {
  nb::list items;
  for (const TenonTensor* tensor : std::span(tensors.items, tensors.count)) {
    items.append(tensor != nullptr ? convert(TensorView(tensor)) : nb::none());
  }
  return items;
}

// Calls a kernel's method with the fields of a _kernels.RawNode.
nb::object AskKernel(const Line& line, const char* method, const TenonNode& node) {
  const nb::tuple fields = nb::make_tuple(
      String(node.name), node.opset, ConvertEach(node.inputs, DescribeOperand),
      ConvertEach(node.outputs, DescribeOperand), ConvertEach(node.attributes, DescribeAttribute),
      ConvertEach(node.defaults, DescribeAttribute));
  return CallPython(line.kernel.attr(method), nb::make_tuple(fields));
}

// Python has checked that the result fits the output.
void WriteResult(const Context& context, size_t index, TensorView result) {
  const TensorView output = context.output(index);
  if (!output.has_rank() || !std::ranges::all_of(output.shape(), IsKnown)) {
    context.ShapeOutput(index, result.type(), result.shape());
  }
  Require(result.type() == output.type() && SameShape(result.shape(), output.shape()), "result ",
          index, " has changed since the function returned it");
  if (result.type() != kString) {
    std::copy_n(static_cast<const std::byte*>(result.data()), result.bytes(),
                static_cast<std::byte*>(output.data()));
    return;
  }
  // The host reads the text only after Python's objects are gone.
  size_t length = 0;
  for (const TenonString text : result.As<TenonString>()) length += text.length;
  char* room = context.Scratch<char>(static_cast<int64_t>(length) + 1);
  std::ranges::transform(result.As<TenonString>(), output.As<TenonString>().begin(),
                         [&](TenonString text) {
                           const TenonString copy = {room, text.length};
                           room = std::copy_n(text.data, text.length, room);
                           return copy;
                         });
}

TenonError* RunNode(const void* state, const TenonCall* call) {
  return InPython(call, [&] {
    const nb::object feeds =
        CallPython(static_cast<const PyObject*>(state),
                   nb::make_tuple(ConvertEach(call->node->inputs, CopyToPython),
                                  ConvertEach(call->node->outputs, DescribeOperand)));
    Borrower borrower;
    for (size_t i = 0; i < call->node->outputs.count; ++i) {
      const nb::object feed = feeds[i];
      if (!feed.is_none()) WriteResult(Context(call), i, borrower.BorrowFeed(feed).view());
    }
  });
}

TenonError* CheckNode(const void* user, const TenonCall* call) {
  return InPython(call, [&] {
    const nb::object reason = AskKernel(*static_cast<const Line*>(user), "check", *call->node);
    if (!reason.is_none()) Fail(TENON_UNSUPPORTED, nb::cast<std::string>(reason));
  });
}

TenonError* PrepareNode(const void* user, const TenonCall* call, TenonKernel* kernel) {
  return InPython(call, [&] {
    kernel->state = AskKernel(*static_cast<const Line*>(user), "prepare", *call->node).ptr();
    kernel->run = RunNode;
  });
}

// Without an inference function, an output's type is the one that the decorator gives, or else the
// one that the model declares, or else the first input's. The result then decides its shape.
void GuessOutputTypes(const Line& line, const Context& context) {
  for (size_t i = 0; i < context.output_count(); ++i) {
    if (!context.output(i)) continue;
    ElementType type = context.output(i).type();
    if (!line.output_types.empty()) {
      type = static_cast<ElementType>(line.output_types[std::min(i, line.output_types.size() - 1)]);
    } else if (type == kUndefined) {
      Require(static_cast<bool>(context.input(0)), "an operator without inputs needs output_types");
      type = context.input(0).type();
    }
    context.TypeOutput(i, type);
  }
}

void InferOutputs(const Line& line, const TenonCall* call) {
  const nb::object outputs = AskKernel(line, "infer", *call->node);
  for (size_t i = 0; i < nb::len(outputs); ++i) {
    const nb::object output = outputs[i];
    if (output.is_none()) continue;
    const auto type = static_cast<ElementType>(nb::cast<int>(output[0]));
    if (output[1].is_none()) {
      Context(call).TypeOutput(i, type);
    } else {
      Context(call).ShapeOutput(i, type, Dims(nb::cast<std::vector<int64_t>>(output[1])));
    }
  }
}

class Table {
 public:
  using Lines = std::vector<std::tuple<std::string, std::string, int, int, uint64_t, nb::handle>>;

  Table(std::string name, const Lines& lines) : name_(std::move(name)) {
    for (const auto& [domain, op, first, last, types, kernel] : lines) {
      lines_.push_back({this,
                        domain,
                        op,
                        {first, last},
                        TypesWithBits(types),
                        kernel,
                        nb::cast<std::vector<int>>(kernel.attr("output_types")),
                        nb::cast<bool>(kernel.attr("has_infer"))});
      // On a standard operator, `infer` keeps the optimizer from folding or fusing the node away.
      kernels_.push_back({.domain = lines_.back().domain.c_str(),
                          .op = lines_.back().op.c_str(),
                          .first_opset = first,
                          .last_opset = last,
                          .types = types,
                          .user = &lines_.back(),
                          .check = CheckNode,
                          .prepare = PrepareNode,
                          .infer = InferNode});
    }
    definition_ = {.size = sizeof(TenonProviderDef),
                   .abi_version = TENON_ABI_VERSION,
                   .name = name_.c_str(),
                   .kernels = kernels_.data(),
                   .kernel_count = kernels_.size(),
                   .kernel_size = sizeof(TenonKernelDef)};
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  uintptr_t address() const { return std::bit_cast<uintptr_t>(&definition_); }

 private:
  // The host asks an operator's first line about all its nodes, though another may have their type.
  const Line& LineFor(const Line& first, const NodeView& node) const {
    const auto takes = [&](const Line& line) {
      return line.op == first.op && line.domain == first.domain &&
             line.opsets.first <= node.opset() && node.opset() <= line.opsets.last &&
             node.input(0) && line.types.contains(node.input(0).type());
    };
    const auto found = std::ranges::find_if(lines_, takes);
    return found != lines_.end() ? *found : first;
  }

  static TenonError* InferNode(const void* user, const TenonCall* call) {
    const auto& first = *static_cast<const Line*>(user);
    const Line& line = first.table->LineFor(first, NodeView(call->node));
    if (line.has_infer) return InPython(call, [&] { InferOutputs(line, call); });
    return Guard(call, [&] { GuessOutputTypes(line, Context(call)); });
  }

  std::string name_;
  std::deque<Line> lines_;
  std::vector<TenonKernelDef> kernels_;
  TenonProviderDef definition_ = {};
};

// Such as "ValueError: the matrix is singular".
std::string Summarize(const nb::python_error& exception, bool with_traceback) {
  const nb::object describe = nb::module_::import_("tenon._kernels").attr("describe_exception");
  return nb::cast<std::string>(
      CallPython(describe, nb::make_tuple(exception.value(), with_traceback)));
}

}  // namespace

void DefineTable(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def(nb::init<std::string, const Table::Lines&>())
      .def_prop_ro("address", &Table::address);
}

CauseKeeper::CauseKeeper() : outer_(std::exchange(innermost_keeper, this)) {}

CauseKeeper::~CauseKeeper() { innermost_keeper = outer_; }

// The command has no keeper, so there the message has the traceback too.
std::string CauseKeeper::Keep(const nb::python_error& exception) {
  if (innermost_keeper != nullptr && !innermost_keeper->kept_) {
    innermost_keeper->kept_.emplace(exception);
  }
  return Summarize(exception, /*with_traceback=*/innermost_keeper == nullptr);
}

void CauseKeeper::ThrowIfKept(const Error* error) const {
  if (!kept_) return;
  if (!kept_->matches(PyExc_Exception)) throw nb::python_error(*kept_);
  const nb::object cause = nb::borrow(kept_->value());
  if (error != nullptr) throw CausedError(*error, cause);
  const std::string message = Summarize(*kept_, /*with_traceback=*/false);
  throw CausedError(Error(TENON_PROVIDER_ERROR, Text("an operator's `decline` failed: ", message)),
                    cause);
}

}  // namespace tenon::python
