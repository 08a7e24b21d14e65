// Attention for a few queries, as in decoding. Packing the keys would cost more than the products,
// so they are read in place, once for all the query heads that share them.

#pragma once

#include "providers/cpu/attention/scaled_dot_product.h"

namespace tenon::cpu {

bool HasFewQueries(const Attention<float>& attention);
void AttendInPlace(const Context& context, const Attention<float>& attention);

}  // namespace tenon::cpu
