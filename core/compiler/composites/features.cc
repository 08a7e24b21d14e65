// The operators of ai.onnx.ml that prepare features.

#include <cmath>
#include <numeric>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

Tensor Numbers(int64_t count) {
  Tensor numbers = Tensor::Allocate(kInt64, Dims{count});
  std::iota(numbers.As<int64_t>().begin(), numbers.As<int64_t>().end(), 0);
  return numbers;
}

TensorView Required(const Composite& c, std::string_view name) {
  const TensorView attribute = c.attributes().Find(name);
  Require(static_cast<bool>(attribute), "the attribute \"", name, "\" is missing");
  return attribute;
}

// A float32 would lose digits of an int64 or a float64, and with them all of a small difference.
Wire AsFloats(Composite& c, Wire x) { return x.type() == kFloat32 ? x : c.Cast(x, kFloat64); }

}  // namespace

void ExpandArrayFeatures(Composite& c) {
  const Wire picked = c.Op("Gather", {c.input(0), c.Reshape(c.input(1), {-1})}, {{"axis", -1}});
  c.Return(c.input(0).rank() == 1 ? c.Unsqueeze(picked, {0}) : picked);
}

void ExpandBinarizer(Composite& c) {
  const ElementType type = c.input(0).type();
  const Wire x = AsFloats(c, c.input(0));
  c.Return(c.Cast(c.Op("Greater", {x, c.Like(c.attributes().Float("threshold"), x)}), type));
}

void ExpandCastMap(Composite& c) {
  constexpr ElementType kTypes[] = {kFloat32, kString, kInt64};
  const ElementType type =
      kTypes[c.attributes().Choose("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  const bool is_sparse = c.attributes().Choose("map_form", {"DENSE", "SPARSE"}) == 1;
  const int64_t width = c.attributes().Int("max_map");
  Require(width > 0 && width <= 1 << 24, "max_map is ", width, ", not from 1 to 2^24");
  const Tensor keys = Numbers(is_sparse ? width : 0);
  const Wire row =
      c.Op("ai.onnx.ml.DictVectorizer", {c.input(0)},
           {{"int64_vocabulary", keys.view()}, {"absent", type == kString ? "" : "0"}});
  c.Return(c.Cast(row, type));
}

// Also the first LabelEncoder. Both map strings to numbers, or back.
void ExpandCategoryMapper(Composite& c) {
  const bool is_mapper = c.node().op == "CategoryMapper";
  const TensorView strings = Required(c, is_mapper ? "cats_strings" : "classes_strings");
  const Tensor positions = Numbers(strings.count());
  const TensorView numbers = is_mapper ? Required(c, "cats_int64s") : positions.view();
  const bool encodes = c.input(0).type() == kString;
  c.Return(c.Op("ai.onnx.ml.LabelEncoder", {c.input(0)},
                {{"keys_tensor", encodes ? strings : numbers},
                 {"values_tensor", encodes ? numbers : strings},
                 "default_int64",
                 "default_string"}));
}

void ExpandFeatureVectorizer(Composite& c) {
  const Shape widths = c.attributes().Ints("inputdimensions");
  Require(widths.size() == c.node().inputs.size(),
          "expected one of inputdimensions for each input");
  std::vector<Wire> parts;
  for (const int64_t width : widths) {
    Wire x = c.Cast(c.input(parts.size()), kFloat32);
    if (!x.has_rank() || x.rank() < 2) x = c.Op("Expand", {x, c.Ints({1, 1})});  // One row.
    const Wire rows = c.Op("Flatten", {x});
    parts.push_back(
        c.Op("Pad", {rows, c.Concat({c.Ints({0, 0, 0}), c.Ints({width}) - c.Sizes(rows, 1)})}));
  }
  c.Return(c.Ops("Concat", parts, {{"axis", 1}}, 1)[0]);
}

void ExpandImputer(Composite& c) {
  const Wire x = c.input(0);
  const Attributes attributes = c.attributes();
  const bool are_floats = !attributes.Floats("imputed_value_floats").empty();
  const Wire imputed =
      c.Constant(Required(c, are_floats ? "imputed_value_floats" : "imputed_value_int64s"));
  const float replaced = attributes.Float("replaced_value_float");
  const Wire marker =
      are_floats
          ? c.Like(replaced, x)
          : c.Cast(c.Constant(Tensor::Scalar(attributes.Int("replaced_value_int64"))), x.type());
  const Wire is_missing =
      are_floats && std::isnan(replaced) ? c.Op("IsNaN", {x}) : c.Op("Equal", {x, marker});
  c.Return(c.Op("Where", {is_missing, c.Cast(imputed, x.type()), x}));
}

void ExpandNormalizer(Composite& c) {
  constexpr const char* kNorms[] = {"ReduceMax", "ReduceL1", "ReduceL2"};
  const Wire x = AsFloats(c, c.input(0));
  const Wire norm =
      c.Op(kNorms[c.attributes().Choose("norm", {"MAX", "L1", "L2"})], {x, c.Ints({-1})});
  const Wire y = x / c.Op("Where", {c.Op("Equal", {norm, c.Like(0, x)}), c.Like(1, x), norm});
  c.Return(c.Cast(y, kFloat32));
}

void ExpandOneHotEncoder(Composite& c) {
  const bool are_strings = c.input(0).type() == kString;
  const TensorView categories = Required(c, are_strings ? "cats_strings" : "cats_int64s");
  const Tensor numbers = Numbers(categories.count());
  const Wire index =
      c.Op("ai.onnx.ml.LabelEncoder", {are_strings ? c.input(0) : c.Cast(c.input(0), kInt64)},
           {{"keys_tensor", categories},
            {"values_tensor", numbers.view()},
            {"refuses_unknown", c.attributes().Flag("zeros") ? 0 : 1}});
  // An unknown category has the index -1, and so writes a zero to the last column.
  const Wire places = c.Unsqueeze(index, {-1});
  const Wire is_known = c.Cast(c.Op("Less", {c.Like(-1, places), places}), kFloat32);
  const Wire shape = c.Concat({c.Sizes(index, 0), c.Ints({categories.count()})});
  c.Return(c.Op("ScatterElements",
                {c.Op("Expand", {c.Scalar(0, kFloat32), shape}), places, is_known},
                {{"axis", -1}}));
}

void ExpandScaler(Composite& c) {
  Wire x = AsFloats(c, c.input(0));
  const auto list = [&](std::string_view name) {
    return c.Cast(c.Constant(c.attributes().Find(name)), x.type());
  };
  if (!c.attributes().Floats("offset").empty()) x = x - list("offset");
  if (!c.attributes().Floats("scale").empty()) x = x * list("scale");
  c.Return(c.Cast(x, kFloat32));
}

}  // namespace tenon::core
