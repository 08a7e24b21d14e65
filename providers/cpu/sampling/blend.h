// The vector code of interpolation: weighted sums of pixels, for float and double.

#pragma once

#include <cstdint>
#include <type_traits>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

enum class Combine : uint8_t {
  kSum,
  kSignedSum,  // A sum whose terms are all -0, or that has none, is -0.
  kMax,        // It passes over NaNs, and takes a term that is left out for 0.
};

// Each of `outputs` results combines `count` weighted pixels. Term k of result p has the index
// k * stride + p. A term with a negative pixel is left out, so that no infinity meets a weight of
// 0.
template <class T>
struct Terms {
  const int64_t* pixels;
  const T* weights;
  int64_t count;
  int64_t stride;
  int64_t outputs;
  Combine combine;
};

// Computes with vectors along the `width` elements of a pixel. Pixel i starts at source[i *
// stride], and the results follow one another.
template <class T>
void BlendPixels(Isa isa, const Terms<T>& terms, const T* source, int64_t stride, int64_t width,
                 T* output);

// Weighted sums of single elements of a line, arranged for vectors along the results. Each vector
// of results picks its elements from the part of the line that begins at its start.
template <class T>
struct LaneTerms {
  using Index = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  // The line must be followed by this many elements that may be read.
  static constexpr int64_t kSlack = 128;

  const int64_t* starts;  // For each vector.
  const Index* indices;   // Laid out as [vector, term, lane], and counted from the vector's start.
  const T* weights;       // Likewise. A term whose weight is 0 is left out.
  int64_t count;
  int64_t reach;  // All indices are less than this.
  int64_t outputs;
};

// The number of bytes in a vector of BlendLanes.
int64_t BlendVectorBytes(Isa isa);

template <class T>
void BlendLanes(Isa isa, const LaneTerms<T>& terms, const T* line, T* output);

}  // namespace tenon::cpu
