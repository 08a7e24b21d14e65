// oneDNN's memory descriptors, in Tenon's terms.

#pragma once

#include <cstddef>
#include <oneapi/dnnl/dnnl.hpp>
#include <tenon/types.hpp>

namespace tenon::onednn {

// A shape, an element type, and an order in memory. oneDNN has no scalars, so they get one axis.
using Layout = dnnl::memory::desc;
using DataType = dnnl::memory::data_type;

DataType DataTypeOf(ElementType type);
inline dnnl::memory::dims ToVector(Shape values) { return {values.begin(), values.end()}; }
inline Dims ShapeOf(const Layout& layout) { return Shape(layout.get_dims()); }

// Row-major, as the host's tensors are.
Layout Plain(Shape shape, DataType type);
// The same, but with the second axis stored last.
Layout ChannelsLast(Shape shape, DataType type);
// Leaves the order to a primitive.
Layout Any(Shape shape, DataType type);

bool IsPlain(const Layout& layout);

// Axis i of the result is axis `order[i]` of the same memory.
Layout Transposed(const Layout& layout, Shape order);

// The order that undoes this one.
Dims Inverse(Shape order);

// With leading axes of one element, as broadcasting adds them.
Dims WithRank(Shape shape, size_t rank);

}  // namespace tenon::onednn
