// The C++ vocabulary of sessions and providers: element types, shapes, errors and tensor views.
// In every header, what is in the namespace `detail` may change.

#ifndef TENON_TYPES_HPP_
#define TENON_TYPES_HPP_

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdarg>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "tenon/provider.h"

// Hints that keep the many checks small. MSVC would warn of attributes that it does not know.
#if defined(__GNUC__) || defined(__clang__)
#define TENON_HINTS(...) [[__VA_ARGS__]]
#else
#define TENON_HINTS(...)
#endif

namespace tenon {

enum ElementType : TenonElementType {
  kUndefined = TENON_UNDEFINED,
  kFloat32 = TENON_FLOAT32,
  kUint8 = TENON_UINT8,
  kInt8 = TENON_INT8,
  kUint16 = TENON_UINT16,
  kInt16 = TENON_INT16,
  kInt32 = TENON_INT32,
  kInt64 = TENON_INT64,
  kString = TENON_STRING,
  kBool = TENON_BOOL,
  kFloat16 = TENON_FLOAT16,
  kFloat64 = TENON_FLOAT64,
  kUint32 = TENON_UINT32,
  kUint64 = TENON_UINT64,
  kComplex64 = TENON_COMPLEX64,
  kComplex128 = TENON_COMPLEX128,
  kBfloat16 = TENON_BFLOAT16,
  kFloat8E4M3Fn = TENON_FLOAT8E4M3FN,
  kFloat8E4M3Fnuz = TENON_FLOAT8E4M3FNUZ,
  kFloat8E5M2 = TENON_FLOAT8E5M2,
  kFloat8E5M2Fnuz = TENON_FLOAT8E5M2FNUZ,
  kUint4 = TENON_UINT4,
  kInt4 = TENON_INT4,
  kFloat4E2M1 = TENON_FLOAT4E2M1,
  kFloat8E8M0 = TENON_FLOAT8E8M0,
  kUint2 = TENON_UINT2,
  kInt2 = TENON_INT2,
  kFloat6E2M3 = TENON_FLOAT6E2M3,
  kFloat6E3M2 = TENON_FLOAT6E3M2,
};

namespace detail {

struct ElementFacts {
  std::string_view name;
  size_t bits;
};

inline constexpr ElementFacts kElementFacts[] = {
    {"undefined", 0},      {"float32", 32},   {"uint8", 8},
    {"int8", 8},           {"uint16", 16},    {"int16", 16},
    {"int32", 32},         {"int64", 64},     {"string", 8 * sizeof(TenonString)},
    {"bool", 8},           {"float16", 16},   {"float64", 64},
    {"uint32", 32},        {"uint64", 64},    {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16},  {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8}, {"float8e5m2", 8}, {"float8e5m2fnuz", 8},
    {"uint4", 4},          {"int4", 4},       {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},      {"int2", 2},
    {"float6e2m3", 6},     {"float6e3m2", 6},
};

constexpr const ElementFacts& Facts(ElementType type) {
  return kElementFacts[static_cast<size_t>(type) < std::size(kElementFacts) ? type : kUndefined];
}

}  // namespace detail

// A number that is no element type has the name "undefined" and no bits.
constexpr std::string_view Name(ElementType type) { return detail::Facts(type).name; }
constexpr size_t Bits(ElementType type) { return detail::Facts(type).bits; }

// The largest finite float16, bfloat16 or float32. Clip stops there if it has no bound.
constexpr float LargestFinite(ElementType type) {
  return type == kFloat16 ? 0x1.FFCp15F : type == kBfloat16 ? 0x1.FEp127F : 0x1.FFFFFEp127F;
}

template <class T>
inline constexpr ElementType kTypeOf = kUndefined;
template <>
inline constexpr ElementType kTypeOf<float> = kFloat32;
template <>
inline constexpr ElementType kTypeOf<double> = kFloat64;
template <>
inline constexpr ElementType kTypeOf<int8_t> = kInt8;
template <>
inline constexpr ElementType kTypeOf<int16_t> = kInt16;
template <>
inline constexpr ElementType kTypeOf<int32_t> = kInt32;
template <>
inline constexpr ElementType kTypeOf<int64_t> = kInt64;
template <>
inline constexpr ElementType kTypeOf<uint8_t> = kUint8;
template <>
inline constexpr ElementType kTypeOf<uint16_t> = kUint16;
template <>
inline constexpr ElementType kTypeOf<uint32_t> = kUint32;
template <>
inline constexpr ElementType kTypeOf<uint64_t> = kUint64;
template <>
inline constexpr ElementType kTypeOf<bool> = kBool;
template <>
inline constexpr ElementType kTypeOf<TenonString> = kString;

struct TypeSet {
  constexpr TypeSet(std::initializer_list<ElementType> types = {}) {
    for (const ElementType type : types) bits |= uint64_t{1} << type;
  }
  constexpr bool contains(ElementType type) const {
    return Bits(type) != 0 && ((bits >> type) & 1) != 0;
  }
  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) {
    a.bits |= b.bits;
    return a;
  }
  friend constexpr TypeSet operator&(TypeSet a, TypeSet b) {
    a.bits &= b.bits;
    return a;
  }
  friend constexpr bool operator==(TypeSet a, TypeSet b) = default;

  uint64_t bits = 0;
};

constexpr TypeSet TypesWithBits(uint64_t bits) {
  TypeSet types;
  types.bits = bits;
  return types;
}

inline constexpr TypeSet kEveryType = TypesWithBits(~uint64_t{0});

// The element types that an operator's operands may have.
struct OperandTypes {
  friend constexpr OperandTypes operator|(OperandTypes a, OperandTypes b) {
    return {a.data | b.data, a.second | b.second};
  }
  friend constexpr bool operator==(OperandTypes a, OperandTypes b) = default;

  TypeSet data = kEveryType;    // The type by which a kernel is chosen.
  TypeSet second = kEveryType;  // A type that varies besides, such as Cast's result.
};

using Shape = std::span<const int64_t>;

// Before the run, a dimension may be kUnknown or a symbol just below it; equal symbols are equal
// sizes. They lie far from the negative numbers that mean something in a shape operand.
inline constexpr int64_t kUnknown = INT64_MIN / 3;
constexpr bool IsKnown(int64_t dim) { return dim > kUnknown || dim < kUnknown - UINT32_MAX; }

namespace detail {

// The parts of a message travel as C's variable arguments, after a string with a letter for the
// type of each. That takes far less code than building a list would, at each of the many checks.
template <class T>
struct Run {
  const T* data;
  size_t size;
};
constexpr const char* Part(const char* text) { return text; }
constexpr Run<char> Part(std::string_view text) { return {text.data(), text.size()}; }
constexpr ElementType Part(ElementType type) { return type; }
constexpr int64_t Part(std::integral auto number) { return static_cast<int64_t>(number); }
constexpr Run<int64_t> Part(Shape shape) { return {shape.data(), shape.size()}; }

template <class T>
inline constexpr char kLetter = std::is_same_v<T, const char*>   ? 'c'
                                : std::is_same_v<T, Run<char>>   ? 'v'
                                : std::is_same_v<T, ElementType> ? 't'
                                : std::is_same_v<T, int64_t>     ? 'n'
                                                                 : 's';
template <class... Types>
inline constexpr char kLetters[] = {kLetter<Types>..., '\0'};

inline std::string Number(int64_t value) { return IsKnown(value) ? std::to_string(value) : "?"; }

TENON_HINTS(gnu::cold, gnu::noinline)
inline std::string JoinList(const char* letters, va_list parts) {
  std::string text;
  for (; *letters != '\0'; ++letters) {
    if (*letters == 'c') {
      text += va_arg(parts, const char*);
    } else if (*letters == 'v') {
      const auto view = va_arg(parts, Run<char>);
      text.append(view.data, view.size);
    } else if (*letters == 't') {
      text += Name(static_cast<ElementType>(va_arg(parts, TenonElementType)));
    } else if (*letters == 'n') {
      text += Number(va_arg(parts, int64_t));
    } else {
      const auto shape = va_arg(parts, Run<int64_t>);
      text += '[';
      for (size_t i = 0; i < shape.size; ++i) {
        text.append(i > 0 ? ", " : "") += Number(shape.data[i]);
      }
      text += ']';
    }
  }
  return text;
}

inline std::string Join(const char* letters, ...) {
  va_list parts;
  va_start(parts, letters);
  std::string text = JoinList(letters, parts);
  va_end(parts);
  return text;
}

}  // namespace detail

// Joins strings, integers, element types and shapes.
template <class... Parts>
TENON_HINTS(gnu::always_inline)
inline std::string Text(const Parts&... parts) {
  return detail::Join(detail::kLetters<decltype(detail::Part(parts))...>, detail::Part(parts)...);
}

// The one exception that Tenon throws.
class Error : public std::runtime_error {
 public:
  Error(TenonCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  TenonCode code() const { return code_; }

 private:
  TenonCode code_;
};

namespace detail {

[[noreturn]] TENON_HINTS(gnu::cold) inline void Throw(TenonCode code, const char* letters, ...) {
  va_list parts;
  va_start(parts, letters);
  const std::string message = JoinList(letters, parts);
  va_end(parts);
  throw Error(code, message);
}

}  // namespace detail

template <class... Parts>
[[noreturn]] TENON_HINTS(gnu::always_inline) inline void Fail(TenonCode code,
                                                              const Parts&... parts) {
  detail::Throw(code, detail::kLetters<decltype(detail::Part(parts))...>, detail::Part(parts)...);
}

// Refuses a wrong argument or operand.
template <class... Parts>
TENON_HINTS(gnu::always_inline)
inline void Require(bool condition, const Parts&... parts) {
  if (!condition) Fail(TENON_INVALID_ARGUMENT, parts...);
}

// One number for each axis of a tensor, stored inline.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(Shape(values.begin(), values.size())) {}
  Dims(Shape values) { append(values); }  // NOLINT(google-explicit-constructor)
  static Dims Filled(size_t size, int64_t value) {
    Dims dims;
    std::fill_n(dims.Grow(size), size, value);
    return dims;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const int64_t* data() const { return values_.data(); }
  int64_t* data() { return values_.data(); }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  int64_t operator[](size_t axis) const { return values_[axis]; }
  int64_t& operator[](size_t axis) { return values_[axis]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t& back() { return values_[size_ - 1]; }

  void push_back(int64_t value) { *Grow(1) = value; }
  void append(Shape values) { std::ranges::copy(values, Grow(values.size())); }

 private:
  int64_t* Grow(size_t more) {
    if (more > TENON_MAX_RANK - size_) {
      Fail(TENON_UNSUPPORTED, size_ + more, " axes are past the limit of ", TENON_MAX_RANK);
    }
    size_ += more;
    return end() - more;
  }

  size_t size_ = 0;
  std::array<int64_t, TENON_MAX_RANK> values_{};
};

inline bool SameShape(Shape a, Shape b) { return std::ranges::equal(a, b); }

// The host bounds every tensor's dimensions, so that no product of some of them overflows.
inline int64_t ElementCount(Shape shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

inline std::string_view View(TenonString text) { return {text.data, text.length}; }

// Refers to a tensor that someone else owns, or to none.
class TensorView {
 public:
  TensorView() = default;
  explicit TensorView(const TenonTensor* tensor) : tensor_(tensor) {}

  explicit operator bool() const { return tensor_ != nullptr; }
  const TenonTensor* get() const { return tensor_; }

  std::string_view name() const { return tensor_->name; }
  ElementType type() const { return static_cast<ElementType>(tensor_->type); }
  bool is_constant() const { return (tensor_->flags & TENON_CONSTANT) != 0; }
  bool is_sparse() const { return (tensor_->flags & TENON_SPARSE) != 0; }
  bool is_narrow() const { return (tensor_->flags & TENON_NARROW) != 0; }
  // Whether it is a constant whose `data` lists other tensors, in place of its elements.
  bool is_encoded() const { return is_sparse() || is_narrow(); }
  bool has_rank() const { return tensor_->rank >= 0; }
  size_t rank() const { return has_rank() ? static_cast<size_t>(tensor_->rank) : 0; }
  Shape shape() const { return {tensor_->dims, rank()}; }
  // The shape with any spare room, from which the strides follow.
  Dims extents() const {
    Dims extents = shape();
    if (tensor_->size > offsetof(TenonTensor, spare) && tensor_->spare != 0) {
      extents[static_cast<size_t>(tensor_->spare_axis)] += tensor_->spare;
    }
    return extents;
  }
  int64_t count() const { return ElementCount(shape()); }
  // Where addresses have 32 bits, a size that does not fit becomes one that no allocation grants.
  size_t bytes() const {
    const uint64_t exact = (static_cast<uint64_t>(count()) * Bits(type()) + 7) / 8;
    return static_cast<size_t>(std::min<uint64_t>(exact, SIZE_MAX));
  }
  void* data() const { return tensor_->data; }
  int32_t kind() const { return tensor_->kind; }
  // Of a container, which has count() of them, or of an encoded constant.
  TensorView item(size_t index) const {
    return TensorView(static_cast<const TenonTensor* const*>(data())[index]);
  }

  template <class T>
  std::span<T> As() const {
    constexpr ElementType kWanted = kTypeOf<std::remove_const_t<T>>;
    Require(type() == kWanted, "expected ", kWanted, " elements, but found ", type());
    return {static_cast<T*>(data()), static_cast<size_t>(count())};
  }

 private:
  const TenonTensor* tensor_ = nullptr;
};

}  // namespace tenon

#endif  // TENON_TYPES_HPP_
