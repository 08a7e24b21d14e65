#include "core/compiler/import/tensor_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>
#include <optional>

namespace tenon::core {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian data");

// Smaller constants are copied at once, so rules and rewrites can read them aligned.
constexpr size_t kBorrowFrom = size_t{64} << 10;

void RequireSize(const Tensor& tensor, size_t found, size_t expected, std::string_view unit) {
  if (found == expected) return;
  Fail(TENON_INVALID_MODEL, tensor.type(), " ", tensor.shape(), " takes ", expected, " ", unit,
       ", but the data has ", found);
}

void ReadRaw(std::span<const std::byte> bytes, const std::shared_ptr<const MappedFile>& file,
             Tensor& tensor) {
  RequireSize(tensor, bytes.size(), tensor.bytes(), "bytes");
  tensor.Attach(Borrow(file, bytes));
  if (bytes.size() < kBorrowFrom || tensor.type() == kBool) tensor.CopyToHeap();
}

// Each number of a typed field holds one element, half of a complex one, or a byte of packed ones.
template <class Number>
void ReadNumbers(std::span<const Number> numbers, Tensor& tensor) {
  const size_t width = std::clamp<size_t>(Bits(tensor.type()) / 8, 1, sizeof(Number));
  RequireSize(tensor, numbers.size(), tensor.bytes() / width, "numbers");
  tensor.Attach(AllocateHeap(tensor.bytes()));
  auto* target = static_cast<std::byte*>(tensor.data());
  for (size_t i = 0; i < numbers.size(); ++i) std::memcpy(target + i * width, &numbers[i], width);
}

// Any number but zero is true, also one whose lowest byte is zero.
void ReadBools(std::span<const int32_t> numbers, Tensor& tensor) {
  ReadNumbers(numbers, tensor);
  std::ranges::transform(numbers, tensor.As<bool>().begin(), [](int32_t n) { return n != 0; });
}

// Each number holds one element, although raw data has four in three bytes.
void ReadSixBitFloats(std::span<const int32_t> numbers, Tensor& tensor) {
  RequireSize(tensor, numbers.size(), tensor.count(), "numbers");
  tensor.Attach(AllocateHeap(tensor.bytes()));
  auto* bytes = static_cast<uint8_t*>(tensor.data());
  for (size_t first = 0; first < numbers.size(); first += 4) {
    const size_t count = std::min<size_t>(4, numbers.size() - first);
    int32_t packed = 0;
    for (size_t i = 0; i < count; ++i) packed |= (numbers[first + i] & 63) << 6 * i;
    std::memcpy(bytes + first / 4 * 3, &packed, (6 * count + 7) / 8);
  }
}

void ReadTyped(const onnx_TensorProto* proto, Tensor& tensor) {
  switch (tensor.type()) {
    case kBool:
      return ReadBools(Repeated(onnx_TensorProto_int32_data, proto), tensor);
    case kFloat6E2M3:
    case kFloat6E3M2:
      return ReadSixBitFloats(Repeated(onnx_TensorProto_int32_data, proto), tensor);
    case kFloat32:
    case kComplex64:
      return ReadNumbers(Repeated(onnx_TensorProto_float_data, proto), tensor);
    case kFloat64:
    case kComplex128:
      return ReadNumbers(Repeated(onnx_TensorProto_double_data, proto), tensor);
    case kInt64:
      return ReadNumbers(Repeated(onnx_TensorProto_int64_data, proto), tensor);
    case kUint32:
    case kUint64:
      return ReadNumbers(Repeated(onnx_TensorProto_uint64_data, proto), tensor);
    default:
      return ReadNumbers(Repeated(onnx_TensorProto_int32_data, proto), tensor);
  }
}

Tensor ReadStrings(const onnx_TensorProto* proto, const Tensor& description) {
  Tensor strings = CopyStrings(Repeated(onnx_TensorProto_string_data, proto));
  RequireSize(description, strings.count(), description.count(), "strings");
  strings.SetShape(description.shape());
  return strings;
}

// Each index is one position in row-major order, or a row of coordinates.
Tensor Positions(Tensor indices, int64_t count, Shape shape) {
  const Dims limits = indices.rank() == 2 ? Dims(shape) : Dims{ElementCount(shape)};
  Require(indices.count() == count * std::ssize(limits), "indices of shape ", indices.shape(),
          " do not fit ", count, " values");
  indices.CopyToHeap();
  const int64_t* index = indices.As<const int64_t>().data();
  Tensor positions = Tensor::Allocate(kInt64, Dims{count});
  for (int64_t& position : positions.As<int64_t>()) {
    position = 0;
    for (const int64_t limit : limits) {
      Require(*index >= 0 && *index < limit, "the index ", *index, " is outside ", shape);
      position = position * limit + *index++;
    }
  }
  return positions;
}

size_t ParseSize(std::string_view key, std::string_view text) {
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    Fail(TENON_INVALID_MODEL, "the external data's ", key, " \"", text, "\" is not a size");
  }
  return value;
}

}  // namespace

Tensor CopyStrings(std::span<const upb_StringView> strings) {
  Tensor copy = Tensor::Allocate(kString, Dims{std::ssize(strings)});
  auto* element = static_cast<TenonString*>(copy.data());
  for (const upb_StringView text : strings) *element++ = {text.data, text.size};
  copy.CopyToHeap();
  return copy;
}

Tensor TensorReader::Read(const onnx_SparseTensorProto* proto) {
  const onnx_TensorProto* stored = onnx_SparseTensorProto_values(proto);
  Require(stored != nullptr, "a sparse tensor has no values");
  Tensor values = Read(stored);
  const auto label = [&] {
    return Text("sparse tensor \"", View(onnx_TensorProto_name(stored)), "\"");
  };
  return Within(label, [&] {
    const Tensor whole(values.type(), Repeated(onnx_SparseTensorProto_dims, proto));
    Require(whole.has_size(), "a dimension is negative");
    if (Bits(values.type()) < 8) Fail(TENON_UNSUPPORTED, "it has elements of less than a byte");
    const bool has_indices = onnx_SparseTensorProto_has_indices(proto);
    Require(has_indices || values.count() == 0, "it has no indices");
    const Tensor positions =
        Positions(has_indices ? Read(onnx_SparseTensorProto_indices(proto)) : Tensor::Ints({}),
                  values.count(), whole.shape());
    values.SetShape(positions.shape());
    values.CopyToHeap();
    Tensor sparse = Tensor::Sparse(whole.shape(), values, positions);
    const std::span<const int64_t> order = positions.As<const int64_t>();
    if (std::ranges::adjacent_find(order, std::greater_equal()) != order.end()) sparse.CopyToHeap();
    return sparse;
  });
}

Tensor TensorReader::Read(const onnx_TensorProto* proto) {
  const auto label = [&] { return Text("tensor \"", View(onnx_TensorProto_name(proto)), "\""); };
  return Within(label, [&] {
    const int32_t number = onnx_TensorProto_data_type(proto);
    const auto type = static_cast<ElementType>(number);
    if (Bits(type) == 0) Fail(TENON_UNSUPPORTED, "unknown element type ", number);
    Tensor tensor(type, Repeated(onnx_TensorProto_dims, proto));
    Require(tensor.has_size(), "a dimension is negative");
    if (type == kString) return ReadStrings(proto, tensor);
    if (onnx_TensorProto_data_location(proto) == onnx_TensorProto_EXTERNAL) {
      ReadExternal(proto, tensor);
    } else if (onnx_TensorProto_has_raw_data(proto)) {
      ReadRaw(std::as_bytes(std::span(View(onnx_TensorProto_raw_data(proto)))), source_.file,
              tensor);
    } else {
      ReadTyped(proto, tensor);
    }
    tensor.NormalizeBools();
    return tensor;
  });
}

Tensor TensorReader::ReadOrReplace(const onnx_TensorProto* proto) {
  const std::string_view name = View(onnx_TensorProto_name(proto));
  const auto found = std::ranges::find(source_.initializers, name, &Initializer::name);
  if (found == source_.initializers.end()) return Read(proto);
  is_used_[found - source_.initializers.begin()] = 1;
  const Tensor& given = *found->tensor;
  const auto type = static_cast<ElementType>(onnx_TensorProto_data_type(proto));
  const Shape shape = Repeated(onnx_TensorProto_dims, proto);
  Require(given.type() == type && SameShape(given.shape(), shape), "the initializer \"", name,
          "\" is ", type, " ", shape, ", but its replacement is ", given.type(), " ",
          given.shape());
  if (type == kString) return Tensor::Copy(type, shape, given.data());
  Tensor tensor(type, shape);
  ReadRaw({static_cast<const std::byte*>(given.data()), given.bytes()}, nullptr, tensor);
  tensor.NormalizeBools();
  return tensor;
}

void TensorReader::RequireReplacementsUsed() const {
  for (size_t i = 0; i < is_used_.size(); ++i) {
    const Initializer& given = source_.initializers[i];
    Require(is_used_[i] != 0 || given.may_be_unused, "there is no initializer \"", given.name,
            "\" to replace, or it is replaced twice");
  }
}

void TensorReader::ReadExternal(const onnx_TensorProto* proto, Tensor& tensor) {
  std::string location;
  size_t offset = 0;
  size_t length = tensor.bytes();
  for (const auto* entry : Repeated(onnx_TensorProto_external_data, proto)) {
    const std::string_view key = View(onnx_StringStringEntryProto_key(entry));
    const std::string_view value = View(onnx_StringStringEntryProto_value(entry));
    if (key == "location") location = value;
    if (key == "offset") offset = ParseSize(key, value);
    if (key == "length") length = ParseSize(key, value);
  }
  if (length == 0) length = tensor.bytes();  // Some tools write 0 for a length that they leave out.
  const auto label = [&] {
    const std::string folder = Utf8(source_.data_folder.value_or("") / "");
    return Text("external data \"", location.starts_with('/') ? "" : folder, location, "\"");
  };
  Within(label, [&] {
    const auto [bytes, file] = files_.Open(location);
    const size_t size = bytes.size();
    if (offset > size || length > size - offset) {
      Fail(TENON_INVALID_MODEL, "expected ", length, " bytes at offset ", offset,
           ", but the file has only ", size, "; it may be truncated or a Git LFS pointer");
    }
    ReadRaw(bytes.subspan(offset, length), file, tensor);
  });
}

}  // namespace tenon::core
