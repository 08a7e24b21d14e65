// MoE and QMoE, the mixture of experts with float or quantized weights. Each token chooses k
// experts, and its result is the weighted sum of their fc2(activation(fc1(token))). The tokens that
// choose one expert are gathered, and multiplied as one matrix.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "contrib_ops/cpu/expert_routing.h"
#include "contrib_ops/cpu/expert_weights.h"
#include "hwy/base.h"
#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// These have an item for fc1 and one for fc2.
using Projections = std::array<ExpertProjection, 2>;
constexpr ProjectionInputs kFloatExpertInputs[] = {{.weights = 2, .bias = 3},
                                                   {.weights = 4, .bias = 5}};
constexpr ProjectionInputs kQuantizedExpertInputs[] = {
    {.weights = 2, .bias = 4, .scales = 3, .zeros = 11, .global_scale = 15},
    {.weights = 5, .bias = 7, .scales = 6, .zeros = 12, .global_scale = 16}};

int64_t ExpertBits(const Attributes& attributes, size_t projection) {
  return attributes.Int(projection == 0 ? "fc1_expert_weight_bits" : "fc2_expert_weight_bits",
                        attributes.Int("expert_weight_bits"));
}

// What happens between the two projections.
class ExpertActivation {
 public:
  explicit ExpertActivation(const Attributes& attributes)
      : name_(attributes.Choose("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"})),
        alpha_(attributes.Float("activation_alpha")),
        beta_(attributes.Float("activation_beta")),
        limit_(attributes.Float("swiglu_limit", INFINITY)) {}

  // Whether fc1 has two columns for each inner element: a gate, and then a linear part.
  bool is_gated() const { return name_ == kSwiGlu; }

  // The part that fc1 applies as its epilogue.
  Activation fused() const {
    if (name_ == kRelu) return {.low = 0};
    if (name_ == kGelu) return {.kind = Activation::kGeluTanh};
    if (name_ == kSilu) return {.kind = Activation::kSwish, .alpha = 1};
    return {};
  }

  // Computes SwiGLU from `count` pairs.
  void Gate(Isa isa, const float* pairs, int64_t count, float* __restrict target) const {
    for (int64_t i = 0; i < count; ++i) target[i] = std::min(pairs[2 * i], limit_);
    Activate(isa, {.kind = Activation::kSwish, .alpha = alpha_}, target, target, count);
    for (int64_t i = 0; i < count; ++i) {
      target[i] *= std::max(std::min(pairs[2 * i + 1], limit_), -limit_) + beta_;
    }
  }

 private:
  enum Name : uint8_t { kRelu, kGelu, kSilu, kIdentity, kSwiGlu };

  size_t name_;
  float alpha_;
  float beta_;
  float limit_;
};

// Older models declare the two last axes of their weights the other way round, although the memory
// is the same.
void RequireWeightShape(const Context& context, const ExpertProjection& projection) {
  const auto [inputs, bits, experts, depth, columns] = projection;
  const int64_t each = bits != 0 ? bits : 8;
  Require(depth * each % 8 == 0, "a row of ", depth, " weights of ", bits,
          " bits does not fill whole bytes");
  const TensorView weights = context.input(inputs.weights);
  const Dims older = {experts, depth, columns * each / 8};
  if (columns * each % 8 == 0 && std::ranges::equal(weights.shape(), older)) return;
  RequireExpertShape(weights, {experts, columns, depth * each / 8});
}

// Finds the sizes of the projections, and checks the shapes of their weights. If the input's hidden
// size is not known yet, it is taken from fc2.
Projections ProjectionsOf(const Context& context, bool is_gated) {
  Projections projections;
  for (size_t i = 0; i < projections.size(); ++i) {
    projections[i] = context.op() == "MoE" ? ExpertProjection{kFloatExpertInputs[i], 0}
                                           : ExpertProjection{kQuantizedExpertInputs[i],
                                                              ExpertBits(context.attributes(), i)};
    const TensorView weights = context.input(projections[i].inputs.weights);
    Require(weights.rank() == 3 && weights.count() > 0, "\"", weights.name(),
            "\" should have three axes that are not empty, but has shape ", weights.shape());
  }
  const auto& [fc1, fc2] = projections;
  const Shape shape = context.input(fc2.inputs.weights).shape();
  const TensorView x = context.input(0);
  const bool has_size = x.has_rank() && x.rank() > 0 && x.shape().back() > 0;
  const int64_t hidden = has_size ? x.shape().back() : shape[1];
  const int64_t each = shape[1] * shape[2] * 8 / (fc2.bits != 0 ? fc2.bits : 8);
  Require(each % hidden == 0, "fc2 has shape ", shape, ", which does not fit a hidden size of ",
          hidden);
  const int64_t inner = each / hidden;
  projections = {{{fc1.inputs, fc1.bits, shape[0], hidden, is_gated ? 2 * inner : inner},
                  {fc2.inputs, fc2.bits, shape[0], inner, hidden}}};
  for (const ExpertProjection& projection : projections) RequireWeightShape(context, projection);
  return projections;
}

// ONNX Runtime ignores normalize_routing_weights = 0 if the weights are integers of 2, 4 or 8 bits.
bool AlwaysNormalizes(const Context& context, const Projections& projections) {
  return context.op() == "QMoE" && context.attributes().String("quant_type") == "int" &&
         projections[0].bits != 3 && projections[1].bits != 3;
}

class ExpertLayer {
 public:
  using PackExperts = SharedWeights (*)(const Packer&, const ExpertProjection&, int64_t first,
                                        int64_t count);

  // Packs constant weights now. Otherwise each run packs the experts that its tokens choose.
  ExpertLayer(const PrepareContext& context, PackExperts pack)
      : activation_(context.attributes()), pack_(pack) {
    const bool is_float = context.op() == "MoE";
    for (const ProjectionInputs& inputs : is_float ? kFloatExpertInputs : kQuantizedExpertInputs) {
      for (const size_t index :
           {inputs.weights, inputs.scales, inputs.zeros, inputs.global_scale}) {
        if (context.input(index) && !context.IsConstant(index)) return;
      }
    }
    const Projections projections = ProjectionsOf(context, activation_.is_gated());
    for (size_t i = 0; i < packed_.size(); ++i) {
      packed_[i] = pack(Packer(context), projections[i], 0, projections[i].experts);
      if (packed_[i]->note().empty()) continue;
      note_ += Text(note_.empty() ? "" : "\n", context.input(projections[i].inputs.weights).name(),
                    ": ", packed_[i]->note());
    }
  }

  const std::string& note() const { return note_; }

  // A token's sum takes its experts in the order of their numbers, whatever the thread count.
  void Run(const KernelContext& context) const {
    const Projections projections = ProjectionsOf(context, activation_.is_gated());
    const int64_t hidden = projections[0].depth;
    Require(packed_[0] == nullptr || packed_[0]->depth() == hidden,
            "weights with their last two axes swapped need an input whose hidden size is fixed");
    for (const ExpertProjection& projection : projections) {
      RequireExpertShape(context.input(projection.inputs.bias),
                         {projection.experts, projection.columns});
    }
    const std::span<const Route> routes =
        ExpertRouter(context, AlwaysNormalizes(context, projections)).Routes();
    std::vector<size_t> starts;  // Where the routes of each chosen expert begin.
    for (size_t i = 0; i < routes.size(); ++i) {
      if (i == 0 || routes[i].expert != routes[i - 1].expert) starts.push_back(i);
    }
    starts.push_back(routes.size());

    const TensorView y = context.output(0);
    float* sums = y.type() == kFloat32 ? y.As<float>().data() : context.Scratch<float>(y.count());
    std::fill_n(sums, y.count(), 0.0F);
    const float* x = AsFloats(context, context.input(0), 0, y.count());
    ForEachWithOwnScratch(context, std::ssize(starts) - 1, [&](int64_t i, const Context& own) {
      AddExpert(KernelContext(own, context), projections,
                routes.subspan(starts[i], starts[i + 1] - starts[i]), x, sums);
    });
    if (y.type() != kFloat32) StoreHalves(context, sums, y);
  }

 private:
  // Rounds floats into a tensor of float16 or bfloat16.
  static void StoreHalves(const Context& context, const float* floats, TensorView tensor) {
    auto* halves = static_cast<uint16_t*>(tensor.data());
    const bool is_float16 = tensor.type() == kFloat16;
    ParallelItems(context, tensor.count(), 8, [&](int64_t i) {
      halves[i] = is_float16 ? hwy::BitCastScalar<uint16_t>(hwy::F16FromF64(floats[i]))
                             : hwy::BitCastScalar<uint16_t>(hwy::BF16FromF64(floats[i]));
    });
  }

  // Returns a part of a tensor as float32. Other types are converted into scratch memory.
  static const float* AsFloats(const Context& context, TensorView tensor, int64_t first,
                               int64_t count) {
    if (tensor.type() == kFloat32) return tensor.As<const float>().data() + first;
    auto* floats = context.Scratch<float>(count);
    ParallelRanges(context, count, 8, [&](int64_t begin, int64_t end) {
      Numbers::Of(tensor).Read(first + begin, end - begin, floats + begin);
    });
    return floats;
  }

  // Adds the weighted results of one expert to the sums of the tokens that chose it.
  void AddExpert(const KernelContext& context, const Projections& projections,
                 std::span<const Route> routes, const float* x, float* sums) const {
    const int64_t rows = std::ssize(routes);
    const int64_t expert = routes[0].expert;
    const int64_t hidden = projections[0].depth;
    const int64_t inner = projections[1].depth;
    const auto project = [&](size_t index, const float* a, float* c, const Activation& activation) {
      const ExpertProjection& projection = projections[index];
      const SharedWeights just_packed =
          packed_[index] == nullptr ? pack_(Packer(context), projection, expert, 1) : nullptr;
      const Weights& weights = just_packed != nullptr ? *just_packed : *packed_[index];
      Product product = weights.Times(a, rows, c, {.activation = activation});
      product.matrix = just_packed != nullptr ? 0 : expert;
      if (const TensorView bias = context.input(projection.inputs.bias)) {
        product.epilogue.bias = AsFloats(context, bias, expert * product.columns, product.columns);
      }
      weights.Multiply(context, product);
    };

    auto* tokens = context.Scratch<float>(rows * hidden);
    ParallelItems(context, rows, hidden / 4, [&](int64_t row) {
      std::copy_n(x + routes[row].token * hidden, hidden, tokens + row * hidden);
    });
    auto* activated = context.Scratch<float>(CheckedCount({rows, projections[0].columns}));
    project(0, tokens, activated, activation_.fused());
    if (activation_.is_gated()) {
      const float* pairs = std::exchange(activated, context.Scratch<float>(rows * inner));
      ParallelItems(context, rows, 4 * inner, [&](int64_t row) {
        activation_.Gate(IsaOf(context), pairs + 2 * row * inner, inner, activated + row * inner);
      });
    }
    project(1, activated, tokens, {});
    ParallelItems(context, rows, hidden / 2, [&](int64_t row) {
      float* sum = sums + routes[row].token * hidden;
      const float weight = routes[row].weight;
      for (int64_t i = 0; i < hidden; ++i) sum[i] += weight * tokens[row * hidden + i];
    });
  }

  ExpertActivation activation_;
  PackExperts pack_;
  std::array<SharedWeights, 2> packed_;  // These are null unless all weights are constant.
  std::string note_;
};

Kernel ExpertKernel(const PrepareContext& context, ExpertLayer::PackExperts pack) {
  const ExpertLayer layer(context, pack);
  return {.run = [layer](KernelContext& run) { layer.Run(run); }, .note = layer.note()};
}

void DeclineInputs(const Context& context, std::initializer_list<size_t> indices,
                   std::string_view what) {
  for (const size_t index : indices) {
    if (context.input(index)) Fail(TENON_UNSUPPORTED, "no kernel for ", what);
  }
}

// Declines what only the GPU kernels of ONNX Runtime compute.
void CheckExpertAttributes(const Attributes& attributes) {
  const std::string_view activation = attributes.String("activation_type");
  if (activation == "geglu" || activation == "relu2") {
    Fail(TENON_UNSUPPORTED, "no kernel for the activation ", activation);
  }
  if (ExpertActivation(attributes).is_gated() && attributes.Int("swiglu_fusion") != 1) {
    Fail(TENON_UNSUPPORTED,
         "no kernel for SwiGLU unless it is interleaved, with swiglu_fusion = 1");
  }
  for (const char* name : {"use_sparse_mixer", "swiglu_limit_after_activation"}) {
    if (attributes.Flag(name)) Fail(TENON_UNSUPPORTED, "no kernel for ", name);
  }
}

}  // namespace

void CheckMoE(PrepareContext& context) {
  CheckExpertAttributes(context.attributes());
  DeclineInputs(context, {6, 7}, "a third projection, fc3");
}

void CheckQMoE(PrepareContext& context) {
  const Attributes attributes = context.attributes();
  CheckExpertAttributes(attributes);
  DeclineInputs(context, {8, 9, 10, 13}, "a third projection, fc3");
  DeclineInputs(context, {17, 18, 19, 20}, "quantized activations");
  const std::string_view type = attributes.String("quant_type");
  const bool is_float4 = type == "fp4" || type == "nvfp4";
  if (!is_float4 && type != "int") Fail(TENON_UNSUPPORTED, "no kernel for the quant_type ", type);
  // The value 1 means a GPU's layout for integers, but the plain layout for floats.
  if ((attributes.Int("weights_prepacked") == 1) != is_float4) {
    Fail(TENON_UNSUPPORTED, "no kernel for ", type, " weights in a GPU's layout, with ",
         "weights_prepacked = ", attributes.Int("weights_prepacked"));
  }
  const int64_t block = attributes.Int("block_size");
  Require(block >= 0 && block % 16 == 0, "block_size is ", block, ", not a multiple of 16");
  Require(block == 0 || block == QuantizedExperts::BlockSizeOf(attributes), "block_size is ", block,
          ", but ", type, " has blocks of ", QuantizedExperts::BlockSizeOf(attributes));
  for (size_t i = 0; i < std::size(kQuantizedExpertInputs); ++i) {
    const ProjectionInputs& inputs = kQuantizedExpertInputs[i];
    const int64_t bits = ExpertBits(attributes, i);
    Require(bits == 4 || (!is_float4 && (bits == 2 || bits == 3 || bits == 8)), type,
            " weights cannot have ", bits, " bits");
    const TensorView scales = context.input(inputs.scales);
    Require(context.input(inputs.weights).type() == kUint8, "the weights should be uint8");
    Require(
        scales && (kFloat | kHalves | TypeSet{kFloat8E4M3Fn, kFloat8E8M0}).contains(scales.type()),
        "fc", i + 1, " needs scales that are floats");
    Require(!is_float4 || !context.input(inputs.zeros), type, " weights have no zero points");
    Require(type != "nvfp4" || context.input(inputs.global_scale), "nvfp4 needs global scales");
    Require(is_float4 || !context.input(inputs.global_scale), "int weights have no global scale");
  }
}

Kernel MakeMoE(PrepareContext& context) { return ExpertKernel(context, PackFloatExperts); }

Kernel MakeQMoE(PrepareContext& context) {
  return ExpertKernel(context, [](const Packer& packer, const ExpertProjection& projection,
                                  int64_t first, int64_t count) {
    return QuantizedExperts(packer.context(), projection).Pack(packer, first, count);
  });
}

}  // namespace tenon::cpu
