// The random operators. A seed fixes the whole sequence of a node's draws in a session, so
// successive runs still give different numbers.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <memory>
#include <numbers>
#include <random>
#include <vector>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// The SplitMix64 generator. The standard library's distributions are not used, because they differ
// between its versions.
class Draws {
 public:
  explicit Draws(uint64_t state) : state_(state) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  // Returns a number in [0, 1), with as many random bits as the significand of T holds.
  template <class T>
  T Uniform() {
    constexpr int kDigits = std::numeric_limits<T>::digits;
    return static_cast<T>(Next() >> (64 - kDigits)) / static_cast<T>(uint64_t{1} << kDigits);
  }

 private:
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
void Uniform(const KernelContext& context, Draws draws) {
  const T low = context.attributes().Float("low");
  const T high = context.attributes().Float("high");
  for (T& element : context.Output<T>(0)) element = low + (high - low) * draws.Uniform<T>();
}

// Uses the Box-Muller transform, which gives two numbers at a time.
template <class T>
void Normal(const KernelContext& context, Draws draws) {
  const T mean = context.attributes().Float("mean");
  const T scale = context.attributes().Float("scale");
  const std::span<T> output = context.Output<T>(0);
  for (size_t i = 0; i < output.size(); i += 2) {
    const T radius = scale * std::sqrt(-2 * std::log(1 - draws.Uniform<T>()));
    const T angle = 2 * std::numbers::pi_v<T> * draws.Uniform<T>();
    output[i] = mean + radius * std::cos(angle);
    if (i + 1 < output.size()) output[i + 1] = mean + radius * std::sin(angle);
  }
}

void Multinomial(const KernelContext& context, Draws draws) {
  const TensorView output = context.output(0);
  const std::span<const double> logits = NumbersAs<double>(context, context.input(0));
  std::vector<double> ends(context.input(0).shape()[1]);
  Require(!ends.empty(), "there is no class to draw");
  for (int64_t row = 0, next = 0; row < output.shape()[0]; ++row) {
    const std::span<const double> own = logits.subspan(row * ends.size(), ends.size());
    const double largest = std::ranges::max(own);
    double total = 0;
    for (size_t i = 0; i < ends.size(); ++i) ends[i] = total += std::exp(own[i] - largest);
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
