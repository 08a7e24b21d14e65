// What Tenon's own providers share to make a table of KernelDef from the lines of a kernels.def.

#pragma once

#include "op_reduction/omissions.h"

namespace tenon {

// The newest opset that the kernels were checked against.
inline constexpr int kNow = 29;

}  // namespace tenon

// The types that a build keeps of a line's. They are a constant of their own, since GCC 12.2 cannot
// compute them inside the table.
#define TENON_KEPT_TYPES(domain, op, first, last, types, ...) \
  constexpr TypeSet k##domain##op##Types =                    \
      (types) & reduction::KeptTypes(k##domain##Domain, #op, first).data;

// The first fields of a line's KernelDef.
#define TENON_KERNEL_KEY(its_domain, name, first, last)                  \
  .domain = k##its_domain##Domain, .op = #name, .opsets = {first, last}, \
  .types = k##its_domain##name##Types
