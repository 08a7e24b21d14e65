// Helpers that convert between Tenon's shapes and types and oneDNN's memory descriptors.

#pragma once

#include <cstddef>
#include <oneapi/dnnl/dnnl.hpp>
#include <tenon/types.hpp>

namespace tenon::onednn {

// A shape, an element type, and the order of the elements in memory. oneDNN has no scalars, so a
// scalar gets one axis of size 1.
using Layout = dnnl::memory::desc;
using DataType = dnnl::memory::data_type;

DataType DataTypeOf(ElementType type);
inline dnnl::memory::dims ToVector(Shape values) { return {values.begin(), values.end()}; }
inline Dims ShapeOf(const Layout& layout) { return Shape(layout.get_dims()); }

// The row-major layout, which the host's tensors have.
Layout Plain(Shape shape, DataType type);
// A dense layout that stores the second axis last: NHWC for an image of shape NCHW.
Layout ChannelsLast(Shape shape, DataType type);
// A placeholder that lets a primitive choose the layout.
Layout Any(Shape shape, DataType type);

bool IsPlain(const Layout& layout);

// A view of the same memory, in which axis i is axis `order[i]` of `layout`.
Layout Transposed(const Layout& layout, Shape order);

// The inverse of a permutation.
Dims Inverse(Shape order);

// Adds leading axes of size 1, as broadcasting does, until the shape has at least this rank.
Dims WithRank(Shape shape, size_t rank);

}  // namespace tenon::onednn
