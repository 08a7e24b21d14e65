// The random operators. A seed fixes the whole sequence of a node's draws in a session, so
// successive runs still give different numbers.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/elementwise/math_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// The SplitMix64 generator. The standard library's distributions are not used, because they differ
// between its versions.
class Draws {
 public:
  explicit Draws(uint64_t state) : state_(state) {}

  // Returns the generator as it would be after `count` draws, which lets threads share a tensor.
  Draws After(int64_t count) const { return Draws(state_ + count * kIncrement); }

  uint64_t Next() {
    uint64_t bits = state_ += kIncrement;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  // Returns a number in [0, 1), with as many random bits as the significand of T holds.
  template <class T>
  T Uniform() {
    constexpr int kDigits = std::numeric_limits<T>::digits;
    const auto bits = static_cast<int64_t>(Next() >> (64 - kDigits));
    return static_cast<T>(bits) / static_cast<T>(uint64_t{1} << kDigits);
  }

 private:
  static constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15;

  uint64_t state_;
};

Kernel RandomKernel(const Context& context, void (*fill)(const KernelContext&, Draws)) {
  const Attributes attributes = context.attributes();
  const uint64_t seed = attributes.Find("seed")
                            ? std::bit_cast<uint32_t>(attributes.Float("seed", 0))
                            : std::random_device()();
  const auto calls = std::make_shared<std::atomic<uint64_t>>(seed << 32);
  return {[=](KernelContext& run) { fill(run, Draws(Draws(++*calls).Next())); }};
}

template <class T>
void DrawUniform(Draws draws, T* numbers, int64_t count) {
  for (int64_t i = 0; i < count; ++i) numbers[i] = draws.Uniform<T>();
}

constexpr int64_t kDrawnPiece = 1024;

// Calls `shape` to turn each piece of uniform numbers into the output's. It gets an even number of
// them.
template <class T, class Shaper>
void FillInPieces(const KernelContext& context, Draws draws, const Shaper& shape) {
  const std::span<T> output = context.Output<T>(0);
  ParallelItems(context, CeilDiv(std::ssize(output), kDrawnPiece), kDrawnPiece, [&](int64_t piece) {
    const int64_t first = piece * kDrawnPiece;
    const int64_t count = std::min(kDrawnPiece, std::ssize(output) - first);
    T numbers[kDrawnPiece];
    Vectorized<DrawUniform<T>>(IsaOf(context))(draws.After(first), numbers, count + count % 2);
    shape(numbers, count, &output[first]);
  });
}

template <class T>
void Uniform(const KernelContext& context, Draws draws) {
  const T low = context.attributes().Float("low");
  const T high = context.attributes().Float("high");
  FillInPieces<T>(context, draws, [=](const T* numbers, int64_t count, T* output) {
    for (int64_t i = 0; i < count; ++i) output[i] = low + (high - low) * numbers[i];
  });
}

// Uses the Box-Muller transform, which makes two normal numbers from two uniform ones.
template <class T>
void Normal(const KernelContext& context, Draws draws) {
  const T mean = context.attributes().Float("mean");
  const T scale = context.attributes().Float("scale");
  FillInPieces<T>(context, draws, [=, isa = IsaOf(context)](T* numbers, int64_t count, T* output) {
    const int64_t pairs = CeilDiv(count, 2);
    T radii[kDrawnPiece / 2];
    T angles[kDrawnPiece / 2];
    for (int64_t i = 0; i < pairs; ++i) {
      radii[i] = 1 - numbers[2 * i];
      angles[i] = 2 * std::numbers::pi_v<T> * numbers[2 * i + 1];
    }
    ApplyMath<Math::kLog>(isa, radii, radii, pairs);
    ApplyMath<Math::kCos>(isa, angles, numbers, pairs);
    ApplyMath<Math::kSin>(isa, angles, angles, pairs);
    for (int64_t i = 0; i < pairs; ++i) radii[i] = scale * std::sqrt(-2 * radii[i]);
    for (int64_t i = 0; i < count / 2; ++i) {
      output[2 * i] = mean + radii[i] * numbers[i];
      output[2 * i + 1] = mean + radii[i] * angles[i];
    }
    if (count % 2 != 0) output[count - 1] = mean + radii[pairs - 1] * numbers[pairs - 1];
  });
}

void Multinomial(const KernelContext& context, Draws draws) {
  const TensorView output = context.output(0);
  std::vector<double> ends(context.input(0).shape()[1]);
  Require(!ends.empty(), "there is no class to draw");
  for (int64_t row = 0, next = 0; row < output.shape()[0]; ++row) {
    Dispatch<kOnnxMultinomialTypes>(context.input(0).type(), [&]<class T> {
      const std::span<const T> logits = context.Input<T>(0).subspan(row * ends.size(), ends.size());
      const double largest = std::ranges::max(logits);
      for (size_t i = 0; i < ends.size(); ++i) ends[i] = logits[i] - largest;
    });
    ApplyMath<Math::kExp>(IsaOf(context), ends.data(), ends.data(), std::ssize(ends));
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    const double total = ends.back();
    Require(std::isfinite(total), "row ", row, " gives no probabilities");
    for (int64_t i = 0; i < output.shape()[1]; ++i) {
      const auto drawn =
          std::upper_bound(ends.begin(), ends.end() - 1, total * draws.Uniform<double>());
      StoreNumber(output.type(), output.data(), next++, static_cast<double>(drawn - ends.begin()));
    }
  }
}

bool GivesDoubles(const Context& context) { return context.output(0).type() == kFloat64; }

}  // namespace

Kernel MakeRandomUniform(PrepareContext& context) {
  return RandomKernel(context, GivesDoubles(context) ? Uniform<double> : Uniform<float>);
}

Kernel MakeRandomNormal(PrepareContext& context) {
  return RandomKernel(context, GivesDoubles(context) ? Normal<double> : Normal<float>);
}

Kernel MakeMultinomial(PrepareContext& context) { return RandomKernel(context, Multinomial); }

}  // namespace tenon::cpu
