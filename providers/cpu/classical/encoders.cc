// LabelEncoder and DictVectorizer. The composites that expand to these operators, such as CastMap,
// pass a few attributes that the standard does not have.

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

void CopyElement(TensorView source, int64_t from, TensorView target, int64_t to) {
  const size_t size = SizeOf(target.type());
  std::memcpy(static_cast<std::byte*>(target.data()) + to * size,
              static_cast<const std::byte*>(source.data()) + from * size, size);
}

void StoreDefault(const Attributes& attributes, TensorView output, int64_t index) {
  const TensorView given = attributes.Find("default_tensor");
  if (given) {
    Require(given.type() == output.type() && given.count() == 1, "default_tensor should be one ",
            output.type());
    CopyElement(given, 0, output, index);
  } else if (output.type() == kString) {
    const std::string_view text = attributes.String("default_string");
    output.As<TenonString>()[index] = {text.data(), text.size()};
  } else if (output.type() == kInt64) {
    output.As<int64_t>()[index] = attributes.Int("default_int64");
  } else {
    StoreNumber(output.type(), output.data(), index,
                IsInteger(output.type()) ? -1 : attributes.Float("default_float"));
  }
}

// Writes a map's values in the order of their keys, for CastMap.
void ListByKey(const KernelContext& context, Shape keys, TensorView values) {
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return keys[i]; });
  context.ShapeOutput(0, values.type(), Dims{1, std::ssize(keys)});
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    CopyElement(values, order[i], context.output(0), i);
  }
}

}  // namespace

Kernel MakeLabelEncoder(PrepareContext& context) {
  const TensorView keys = FirstList(context.attributes(),
                                    {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
  const TensorView values = FirstList(
      context.attributes(), {"values_tensor", "values_strings", "values_int64s", "values_floats"});
  Require(keys && keys.count() == values.count() &&
              (keys.type() == kString) == (context.input(0).type() == kString) &&
              SizeOf(values.type()) > 0,
          "the keys do not fit the values or the input");
  const auto vocabulary = std::make_shared<const Vocabulary>(keys);
  const bool refuses_unknown = context.attributes().Flag("refuses_unknown");
  return {[=](KernelContext& run) {
    const TensorView output = run.output(0);
    const auto encode = [&](int64_t begin, int64_t end) {
      constexpr int64_t kBatch = 256;
      int64_t positions[kBatch];
      int64_t unknown = -1;  // An element that already has the default.
      for (int64_t first = begin; first < end; first += kBatch) {
        const std::span found(positions, std::min(kBatch, end - first));
        vocabulary->Find(run.input(0), first, found);
        if (const auto absent = std::ranges::find(found, Vocabulary::kAbsent);
            unknown < 0 && absent != found.end()) {
          unknown = first + (absent - found.begin());
          Require(!refuses_unknown, "element ", unknown, " is in none of the categories");
          StoreDefault(run.attributes(), output, unknown);
        }
        DispatchSize(SizeOf(output.type()), [&]<class T> {
          const auto* known = static_cast<const T*>(values.data());
          auto* results = static_cast<T*>(output.data());
          for (int64_t i = 0; i < std::ssize(found); ++i) {
            const T* choices[] = {known + std::max<int64_t>(found[i], 0),
                                  results + std::max<int64_t>(unknown, 0)};
            results[first + i] = *choices[found[i] < 0];  // This needs no branch.
          }
        });
      }
    };
    // On one thread, the error names the first unknown element.
    if (refuses_unknown) return encode(0, output.count());
    ParallelRanges(run, output.count(), 16, encode);
  }};
}

Kernel MakeDictVectorizer(PrepareContext& context) {
  const TensorView columns =
      FirstList(context.attributes(), {"string_vocabulary", "int64_vocabulary"});
  const auto vocabulary = std::make_shared<const Vocabulary>(columns);
  return {[=](KernelContext& run) {
    const TensorView keys = run.input(0).item(0);
    const TensorView values = run.input(0).item(1);
    if (!columns) return ListByKey(run, keys.As<const int64_t>(), values);
    run.ShapeOutput(0, values.type(), Dims{1, columns.count()});
    const TensorView output = run.output(0);
    std::memset(output.data(), 0, output.bytes());
    const std::string_view absent = run.attributes().String("absent", "");
    if (output.type() == kString) {
      std::ranges::fill(output.As<TenonString>(), TenonString{absent.data(), absent.size()});
    }
    const std::span positions(run.Scratch<int64_t>(keys.count()), keys.count());
    vocabulary->Find(keys, 0, positions);
    for (int64_t i = 0; i < keys.count(); ++i) {
      if (positions[i] != Vocabulary::kAbsent) CopyElement(values, i, output, positions[i]);
    }
  }};
}

}  // namespace tenon::cpu
