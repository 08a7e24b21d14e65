// Plain float64 twins of the vector functions, so that a kernel can be written once for both.

#pragma once

#include <cstdint>

#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/normalize/normalize_rows.h"

namespace tenon::cpu {

void Activate(Isa isa, const Activation& activation, const double* input, double* output,
              int64_t count);

void SoftmaxRow(Isa isa, const double* input, double* output, int64_t count);
void LogSoftmaxRow(Isa isa, const double* input, double* output, int64_t count);

Moments MeasureRow(Isa isa, const double* input, int64_t count, Centre centre = Centre::kMean);
void NormalizeRow(Isa isa, const double* input, double* output, int64_t count, double mean,
                  double factor, const double* scale, const double* bias);

}  // namespace tenon::cpu
