// Vector code that compares samples with vectors, for linear models and support vector machines.
// The order of each sum depends only on the width, so a sample's result does not depend on its
// block.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

enum class Measure : uint8_t { kDotProduct, kSquaredDistance };

// Rows that start `pitch` elements apart.
template <class T>
struct ComparedRows {
  const T* data;
  int64_t count;
  int64_t pitch;
};

// Samples of float32 are widened as they are loaded, which gives the same bits.
template <class T>
struct Comparison {
  Measure measure;
  int64_t width;
  ComparedRows<T> samples;
  ComparedRows<double> vectors;
  double* results;  // A row for each sample, with a column for each vector.
  int64_t results_pitch;
};

void Compare(Isa isa, const Comparison<double>& comparison);
// Computes only dot products.
void CompareFloats(Isa isa, const Comparison<float>& comparison);

}  // namespace tenon::cpu
