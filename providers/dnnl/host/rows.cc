#include "providers/dnnl/host/rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "providers/dnnl/host/elements.h"

namespace tenon::onednn {
namespace {

using Row = std::span<const float>;

// Combines `term(x)` over a row. Uses independent partial totals, so that the loop vectorizes.
template <class Total, class Combine, class Term = std::identity>
Total Fold(Row row, Total start, const Combine& combine, const Term& term = {}) {
  constexpr size_t kLanes = 16;
  Total total = start;
  const size_t whole = row.size() - row.size() % kLanes;
  if (whole > 0) {
    std::array<Total, kLanes> totals;
    totals.fill(start);
    for (size_t first = 0; first < whole; first += kLanes) {
#pragma GCC unroll 1  // Otherwise GCC unrolls this loop first, and then cannot vectorize it.
      for (size_t i = 0; i < kLanes; ++i) totals[i] = combine(totals[i], term(row[first + i]));
    }
    total = std::accumulate(totals.begin(), totals.end(), start, combine);
  }
  for (const float x : row.subspan(whole)) total = combine(total, term(x));
  return total;
}

template <class Term = std::identity>
double Sum(Row row, const Term& term = {}) {
  return Fold(row, 0.0, std::plus<double>(), term);
}

// Like std::ranges::count_if, but counts in 32 bits, which vectorizes better than 64.
template <class Predicate>
int64_t Count(Row row, const Predicate& holds) {
  constexpr size_t kChunk = 1 << 30;
  int64_t total = 0;
  for (size_t first = 0; first < row.size(); first += kChunk) {
    int count = 0;
    for (const float x : row.subspan(first, std::min(kChunk, row.size() - first))) {
      count += holds(x) ? 1 : 0;
    }
    total += count;
  }
  return total;
}

bool AreWithin(Row row, float limit) {
  return Count(row, [=](float x) { return std::abs(x) <= limit; }) == std::ssize(row);
}

bool HasNan(Row row) { return !AreWithin(row, INFINITY); }

// Largest and Smallest ignore NaNs.
float Largest(Row row) {
  return Fold(row, -INFINITY, [](float a, float b) { return b > a ? b : a; });
}

float Smallest(Row row) {
  return Fold(row, INFINITY, [](float a, float b) { return b < a ? b : a; });
}

// Restores the tiny probabilities of a softmax. oneDNN's exponential returns zero below about -87,
// but the true result is subnormal down to -104.
void RestoreSubnormals(Row row, float* y) {
  const float top = Largest(row);
  const auto is_lost = [=](float x) { return std::abs(x - top + 95.5F) < 9.5F; };
  if (Count(row, is_lost) == 0) return;
  const double factor = y[std::ranges::find(row, top) - row.begin()];
  for (size_t i = 0; i < row.size(); ++i) {
    if (is_lost(row[i])) y[i] = static_cast<float>(factor * std::exp(double{row[i]} - top));
  }
}

// Restores the largest result of a log-softmax. If one element dominates the row, oneDNN's sum of
// exponentials rounds to 1, and its logarithm to 0.
void RestoreSmallLogarithm(Row row, float* y) {
  if (Count({y, row.size()}, [](float result) { return result > -0.02F; }) == 0) return;
  const float top = Largest(row);
  const double rest = Sum(row, [=](float x) { return x == top ? 0 : std::exp(x - top); });
  y[std::ranges::find(row, top) - row.begin()] = static_cast<float>(-std::log1p(rest));
}

// Whether float32 is accurate enough to normalize a row. No element may be huge, and an eighth of
// them must differ from the first by at least half of its magnitude. Apart from a single outlier,
// the mean is then within a few standard deviations of zero.
bool IsWellSpread(Row row) {
  const float first = row[0];
  const float step = std::max(std::abs(first) / 2, 1e-15F);
  return AreWithin(row, 1e15F) &&
         8 * Count(row, [=](float x) { return std::abs(x - first) >= step; }) >= std::ssize(row);
}

void Normalize(const Normalization& normalization, Row row, int64_t group, float* y) {
  const auto length = static_cast<double>(row.size());
  const double mean = Sum(row) / length;
  const double squares = Sum(row, [=](double x) { return (x - mean) * (x - mean); });
  const double factor = 1 / std::sqrt(squares / length + normalization.epsilon);
  const int64_t pixels = normalization.pixels;
  const int64_t channels = std::ssize(row) / pixels;
  for (int64_t c = 0; c < channels; ++c) {
    const int64_t channel = group * channels + c;
    const float scale = normalization.scale != nullptr ? normalization.scale[channel] : 1;
    const float bias = normalization.bias != nullptr ? normalization.bias[channel] : 0;
    for (int64_t i = c * pixels; i < (c + 1) * pixels; ++i) {
      y[i] = static_cast<float>((row[i] - mean) * factor) * scale + bias;
    }
  }
}

double Reduce(Reduction kind, Row row) {
  const auto square = [](double x) { return x * x; };
  switch (kind) {
    case Reduction::kL1:
      return Sum(row, [](float x) { return std::abs(x); });
    case Reduction::kL2:
      return std::sqrt(Sum(row, square));
    case Reduction::kLogSum:
      return std::log(Sum(row));
    case Reduction::kMax:
      return HasNan(row) ? NAN : Largest(row);
    case Reduction::kMean:
      return Sum(row) / static_cast<double>(row.size());
    case Reduction::kMin:
      return HasNan(row) ? NAN : Smallest(row);
    case Reduction::kProd:
      return Fold(row, 1.0, std::multiplies<double>());
    case Reduction::kSum:
      return Sum(row);
    case Reduction::kSumSquare:
      break;
  }
  return Sum(row, square);
}

template <class Body>
void ForEachRow(const Context& context, Rows rows, const Body& body) {
  ForEachBlock(context, rows.count, rows.length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

}  // namespace

void RepairSoftmax(const Context& context, SoftmaxKind kind, Rows x, float* y) {
  ForEachRow(context, x, [&](int64_t index) {
    const Row row = x[index];
    float* results = y + index * x.length;
    if (kind == SoftmaxKind::kProbabilities && AreWithin(row, 43)) return;
    if (Count(row, [](float each) { return each < INFINITY; }) < x.length ||
        std::ranges::all_of(row, [](float each) { return each == -INFINITY; })) {
      std::fill_n(results, x.length, NAN);
    } else if (kind == SoftmaxKind::kProbabilities) {
      RestoreSubnormals(row, results);
    } else if (kind == SoftmaxKind::kLogarithms) {
      RestoreSmallLogarithm(row, results);
    }
  });
}

void NormalizeRows(const Context& context, const Normalization& normalization, Rows x, float* y,
                   bool is_repair) {
  ForEachRow(context, x, [&](int64_t row) {
    if (is_repair && IsWellSpread(x[row])) return;
    Normalize(normalization, x[row], row % normalization.groups, y + row * x.length);
  });
}

void ReduceRows(const Context& context, Reduction kind, Rows x, float* y,
                std::optional<Range> trusted) {
  ForEachRow(context, x, [&](int64_t row) {
    if (!trusted || !trusted->contains(y[row])) y[row] = static_cast<float>(Reduce(kind, x[row]));
  });
}

}  // namespace tenon::onednn
