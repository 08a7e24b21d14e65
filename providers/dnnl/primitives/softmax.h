#pragma once

#include <cstddef>

#include "providers/dnnl/plan/operation.h"

namespace tenon::onednn {

inline Operation Softmax(algorithm kind, const Tensor& x, size_t axis) {
  return {x.shape(), x.type(), {{DNNL_ARG_SRC, x}}, [=](Request& request) {
            return dnnl::softmax_forward::primitive_desc(
                request.engine, kInference, kind, request[0], request[0], static_cast<int>(axis),
                request.attributes);
          }};
}

}  // namespace tenon::onednn
