#include "providers/cpu/conv/conv_plan.h"

#include <array>
#include <cstddef>
#include <memory>

#include "providers/cpu/conv/bands.h"
#include "providers/cpu/conv/depthwise.h"
#include "providers/cpu/conv/narrow_weights.h"
#include "providers/cpu/conv/tap_by_tap.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/conv/winograd.h"
#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/matmul/pruned_weights.h"

namespace tenon::cpu {
namespace {

DenseSource DirectSource(const Context& context, const Filter& filter) {
  const int64_t inputs = filter.inputs / filter.groups;
  const int64_t columns = filter.outputs / filter.groups;
  const int64_t depth = inputs * filter.taps();
  return {.layout = Text("direct/", filter.groups),
          .piece = {nullptr, inputs, columns, filter.taps(), depth},
          .count = filter.groups,
          .matrix_stride = columns * depth,
          .pieces = filter.taps(),
          .rows = RowsOf(context, filter.outputs)};
}

bool SuitsNarrowWeights(const Context& context, const Filter& filter) {
  return NarrowWeights::Pays(IsaOf(context), filter.inputs / filter.groups * filter.taps(),
                             RunCount(filter, context.attributes().Ints("dilations")),
                             filter.outputs / filter.groups);
}

SharedWeights PackNarrow(const Packer& packer, const Filter& filter) {
  const Context& context = packer.context();
  const int64_t inputs = filter.inputs / filter.groups;
  const int64_t taps = filter.taps();
  const float* packed = packer.Pack(1, "narrow", context.input(1).count(), [&](float* target) {
    const auto* source = static_cast<const std::byte*>(context.input(1).data());
    for (int64_t first = 0; first < context.input(1).count(); first += inputs * taps) {
      TransposeWords(source + first * sizeof(float), taps, target + first, inputs, taps, inputs);
    }
  });
  return std::make_shared<NarrowWeights>(IsaOf(context), inputs * taps,
                                         filter.outputs / filter.groups, packed);
}

enum class Method : uint8_t { kDepthwise, kNarrow, kTapByTap, kWinograd, kProduct };

Method ChooseMethod(const Context& context, const Filter& filter, const PrepareContext* preparing) {
  if (SuitsDepthwise(context, filter)) return Method::kDepthwise;
  if (SuitsNarrowWeights(context, filter)) return Method::kNarrow;
  if (SuitsTapByTap(context, filter)) return Method::kTapByTap;
  return WinogradChoice::Of(context, filter, preparing).size != 0 ? Method::kWinograd
                                                                  : Method::kProduct;
}

}  // namespace

ConvPlan::ConvPlan(const PrepareContext& context) : activation(EpilogueActivation(context)) {
  if (HasConstantFilter(context, 1)) Prepare(Packer(context));
}

void ConvPlan::Prepare(const Packer& packer) {
  const Context& context = packer.context();
  const PrepareContext* preparing = packer.preparing();
  const Filter filter(context.input(1).shape(), Groups(context));
  Method chosen = ChooseMethod(context, filter, preparing);
  const bool skips_padding = chosen == Method::kDepthwise || chosen == Method::kTapByTap;
  if (skips_padding &&
      !packer.Remember(1, "are finite", [&] { return HasFiniteWeights(context); })) {
    chosen = Method::kProduct;
  }
  const bool reads_floats = chosen != Method::kProduct && chosen != Method::kTapByTap;
  if (reads_floats && preparing != nullptr && context.input(1).is_encoded()) {
    preparing->Constant<float>(1);
  }
  switch (chosen) {
    case Method::kDepthwise: {
      const auto weight = [data = context.input(1).data(), inputs = filter.inputs / filter.groups,
                           taps = filter.taps()](int64_t output, int64_t input, int64_t tap) {
        return UnalignedFloat(data, (output * inputs + input) * taps + tap);
      };
      method = DepthwiseConvolution(packer, 1, "depthwise", filter, weight);
      return;
    }
    case Method::kNarrow:
      method = DirectConvolution(filter, PackNarrow(packer, filter));
      return;
    case Method::kTapByTap:
      method = TapByTapConvolution(packer, filter);
      return;
    case Method::kWinograd: {
      const WinogradChoice choice = WinogradChoice::Of(context, filter, preparing);
      method = choice.is_along_one_axis ? LineWinogradConvolution(packer, filter)
                                        : WinogradConvolution(packer, filter, choice);
      if (choice.rounds_to_int16) note = Text(context.input(1).name(), ": rounded to int16");
      return;
    }
    case Method::kProduct: {
      const DenseSource source = DirectSource(context, filter);
      const ChosenWeights packed = preparing == nullptr ? ChosenWeights{PackDense(packer, source)}
                                                        : PackConstant(*preparing, source);
      method = DirectConvolution(filter, packed.weights);
      note = packed.note;
    }
  }
}

void ConvPlan::Run(const KernelContext& context, const float* input, float* output) const {
  if (!method) {
    ConvPlan for_this_run = *this;
    for_this_run.Prepare(Packer(context));
    return for_this_run.Run(context, input, output);
  }
  const Image image(context);
  const Shape filter = context.input(1).shape();
  const Window window(context.attributes(), image.space, filter.subspan(2));
  const bool may_use_bands = method->CopiesInput(window) &&
                             ElementCount(filter) <= BandSizes(context).weights &&
                             ElementCount(filter.subspan(2)) > 1;
  ProduceImage(
      context, image.With(filter[0], window.output), activation, input, output,
      [&](const float* from, float* to, const Epilogue& epilogue) {
        if (may_use_bands &&
            RunInBands(context, std::array{Stage(context, image, filter, *method, epilogue)},
                       context.input(0).count(), {image.batch, from, to})) {
          return;
        }
        method->Run(context, {window, image.batch, from, to, epilogue});
      });
}

bool UsesWinograd(const Context& context) {
  const Filter filter(context.input(1).shape(), Groups(context));
  return ChooseMethod(context, filter, nullptr) == Method::kWinograd;
}

}  // namespace tenon::cpu
