// The checksum catches damage. The reader also trusts no number in the file, so that it cannot be
// made to read outside the file, or to return a plan that refers to a value which it lacks.

#include "core/plan/plan_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/errors.h"
#include "core/plan/fields.h"
#include "tenon/tenon.h"

namespace tenon::core {
namespace {

void RequireIntact(bool condition) {
  if (!condition) {
    Fail(TENON_INVALID_MODEL,
         TENON_NOT_A_MODEL ": it is a saved plan that is truncated or damaged");
  }
}

class FieldReader {
 public:
  using Bytes = std::span<const std::byte>;

  explicit FieldReader(Bytes description, Bytes elements = {},
                       std::shared_ptr<const MappedFile> file = nullptr)
      : rest_(description), elements_(elements), file_(std::move(file)) {}

  void operator()(auto&... fields) { (Read(fields), ...); }

  Bytes rest() const { return rest_; }

  [[gnu::noinline]] int64_t Number() {
    int64_t number = 0;
    std::memcpy(&number, Take(sizeof(number)).data(), sizeof(number));
    return number;
  }

 private:
  // Far more than the limit on nested graphs lets the compiler write.
  static constexpr int kMostDepth = 512;

  [[gnu::noinline]] std::string_view Take(size_t size) {
    RequireIntact(size <= rest_.size());
    return {reinterpret_cast<const char*>(std::exchange(rest_, rest_.subspan(size)).data()), size};
  }

  template <class Field>
  void Read(Field& field) {
    if constexpr (std::is_integral_v<Field> || std::is_enum_v<Field>) {
      field = static_cast<Field>(Number());
    } else {
      RequireIntact(++depth_ <= kMostDepth);
      VisitFields(field, *this);
      --depth_;
    }
  }

  // The list grows as its items are read, so a false count costs no memory.
  template <class Item>
  void Read(std::vector<Item>& items) {
    for (int64_t count = Number(); count > 0; --count) {
      Item item{};
      Read(item);
      items.push_back(std::move(item));
    }
  }

  [[gnu::noinline]] void Read(std::string& text) { text = Take(Number()); }

  void Read(AttributeList& attributes) {
    for (int64_t count = Number(); count > 0; --count) {
      const std::string_view name = Take(Number());
      Tensor value;
      Read(value);
      RequireIntact(value.has_size() && value.kind() == TENON_KIND_TENSOR &&
                    (value.data() != nullptr || value.count() == 0));
      attributes.Set(name, std::move(value));
    }
  }

  void Read(Tensor& tensor) {
    const auto type = static_cast<ElementType>(Number());
    const int64_t kind = Number();
    const auto flags = static_cast<uint32_t>(Number());
    const int64_t rank = Number();
    const bool has_data = Number() != 0;
    RequireIntact((type == kUndefined || Bits(type) != 0) && kind >= 0 && kind <= TENON_KIND_NONE);
    Dims shape;
    for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(Number());
    tensor = Tensor(type);
    tensor.set_kind(static_cast<int32_t>(kind));
    if (rank >= 0) tensor.SetShape(shape);
    if (has_data) ReadElements(tensor);
    tensor.set_flag(flags & (TENON_CONSTANT | TENON_ON_DEVICE | TENON_OPTIONAL), true);
  }

  void ReadElements(Tensor& tensor) {
    RequireIntact(tensor.has_size());
    if (tensor.is_flat()) {
      const auto start = static_cast<size_t>(Number());
      RequireIntact(start % kAlignment == 0 && start <= elements_.size() &&
                    tensor.bytes() <= elements_.size() - start);
      return tensor.Attach(Borrow(file_, elements_.subspan(start, tensor.bytes())));
    }
    RequireIntact(static_cast<size_t>(tensor.count()) <= rest_.size() && ++depth_ <= kMostDepth);
    if (tensor.kind() == TENON_KIND_TENSOR) {
      tensor = Tensor::Allocate(kString, tensor.shape());
      for (TenonString& element : tensor.As<TenonString>()) {
        const std::string_view text = Take(Number());
        element = {text.data(), text.size()};
      }
    } else {
      Tensor::Items items;
      for (int64_t i = 0; i < tensor.count(); ++i) {
        Tensor item;
        Read(item);
        RequireIntact(item.has_size() && (item.data() != nullptr || item.count() == 0));
        items.push_back(std::make_shared<Tensor>(std::move(item)));
      }
      tensor = Tensor::Container(tensor.kind(), tensor.type(), std::move(items));
    }
    tensor.CopyToHeap();
    --depth_;
  }

  Bytes rest_;
  Bytes elements_;
  std::shared_ptr<const MappedFile> file_;
  int depth_ = 0;
};

// Checks that each index in a plan leads somewhere.
class IndexChecker {
 public:
  IndexChecker(const Plan& plan, const Recipe& recipe)
      : values_(std::ssize(plan.values)),
        providers_(
            std::ranges::count(recipe.settings, PlanSetting::kProvider, &PlanSetting::kind)) {
    RequireIntact(plan.inputs.size() == plan.main.inputs.size() &&
                  plan.outputs.size() == plan.main.outputs.size());
    for (const std::vector<Port>* ports : {&plan.inputs, &plan.outputs}) {
      for (const Port& port : *ports) {
        RequireIntact(IsProvider(port.device) && port.dim_names.size() >= port.declared.rank());
      }
    }
    for (const PlannedValue& value : plan.values) {
      RequireIntact(IsProvider(value.device) && value.result < std::ssize(plan.outputs));
    }
    for (const PreparedEntry& entry : plan.prepared) {
      RequireIntact(entry.bytes.is_flat() && entry.bytes.data() != nullptr);
    }
    Check(plan.main);
  }

 private:
  bool IsProvider(ProviderId provider) const { return provider >= kHost && provider < providers_; }

  void Check(const std::vector<ValueId>& values, ValueId least = 0) const {
    for (const ValueId value : values) RequireIntact(value >= least && value < values_);
  }

  void Check(const Block& block) const {
    for (const auto* values : {&block.inputs, &block.outputs, &block.own_outputs}) Check(*values);
    for (const Step& step : block.steps) Check(step);
  }

  void Check(const Step& step) const {
    RequireIntact(IsProvider(step.provider));
    for (const auto* operands : {&step.inputs, &step.outputs}) Check(*operands, kNoValue);
    for (const auto* values : {&step.reads, &step.releases}) Check(*values);
    for (const Step& part : step.body) Check(part);
    for (const Block& branch : step.branches) Check(branch);
  }

  int64_t values_;
  int64_t providers_;
};

}  // namespace

uint64_t Checksum(std::span<const std::byte> bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

PlanFile::PlanFile(std::span<const std::byte> bytes, std::shared_ptr<const MappedFile> file)
    : bytes_(bytes), file_(std::move(file)) {
  FieldReader header(bytes);
  header.Number();  // The signature.
  const auto checksum = static_cast<uint64_t>(header.Number());
  RequireIntact(checksum == Checksum(header.rest()));
  const auto length = static_cast<size_t>(header.Number());
  RequireIntact(length <= header.rest().size());
  FieldReader reader(header.rest().first(length));
  reader(recipe_);
  after_recipe_ = reader.rest();
}

Plan PlanFile::ReadPlan() const {
  if (recipe_.build != BuildName()) {
    Fail(TENON_UNSUPPORTED, "it was made by Tenon ", recipe_.build, ", and this is ", BuildName());
  }
  const size_t end = after_recipe_.data() + after_recipe_.size() - bytes_.data();
  const size_t elements = std::min(end + -end % kAlignment, bytes_.size());
  Plan plan;
  FieldReader(after_recipe_, bytes_.subspan(elements), file_)(plan);
  const IndexChecker checker(plan, recipe_);
  return plan;
}

}  // namespace tenon::core
