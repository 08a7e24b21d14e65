// Many language models end with a product by their own embedding table. Exporters write that table
// once and transpose it, or write it twice. This rewrite has the Gather read the product's weights
// instead, so that a provider keeps them only once, in its packed form.

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/compiler/rewrites/products.h"

namespace tenon::core {
namespace {

// Smaller tables are not worth the search, or the slower lookup.
constexpr int64_t kLeastTiedElements = 1 << 16;

// Compares two matrices whose elements are of type Bits. It goes by tiles, so that both are read in
// whole cache lines, and stops at the first tile that differs.
template <class Bits>
bool IsTransposeOf(const Tensor& a, const Tensor& b) {
  constexpr int64_t kTile = 64;
  const int64_t rows = a.shape()[0];
  const int64_t columns = a.shape()[1];
  const auto at = [](const Tensor& matrix, int64_t index) __attribute__((always_inline)) {
    Bits bits = 0;
    std::memcpy(&bits, static_cast<const char*>(matrix.data()) + index * sizeof(Bits),
                sizeof(Bits));
    return bits;
  };
  for (int64_t first = 0; first < rows; first += kTile) {
    const int64_t end = std::min(first + kTile, rows);
    Bits difference = 0;
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = first; i < end; ++i) {
        difference |= at(a, i * columns + j) ^ at(b, j * rows + i);
      }
    }
    if (difference != 0) return false;
  }
  return true;
}

// Whether a lowered MatMul has a column for each row of the table, with the same numbers.
bool MultipliesByTable(const Node& product, const Tensor& table) {
  const Tensor& given = product.input(1)->tensor;
  if (given.is_sparse()) return false;
  const Tensor& weights = given.view().is_narrow() ? *given.items()[0] : given;
  if (weights.type() != table.type()) return false;
  if (product.attributes().Flag("transB")) {
    return SameShape(weights.shape(), table.shape()) &&
           (weights.data() == table.data() ||
            std::memcmp(weights.data(), table.data(), table.bytes()) == 0);
  }
  return SameShape(weights.shape(), Dims{table.shape()[1], table.shape()[0]}) &&
         (table.type() == kFloat32 ? IsTransposeOf<uint32_t> : IsTransposeOf<uint16_t>)(table,
                                                                                        weights);
}

}  // namespace

Proposal TieEmbedding(const Match& match) {
  const Node& gather = match.root();
  const Value& table = *gather.input(0);
  constexpr size_t kMostReaders = 4;  // This and the size bound the time of all searches together.
  if (!table.is_constant() || table.tensor.rank() != 2 || gather.attributes().Int("axis") != 0 ||
      table.tensor.count() < kLeastTiedElements || table.uses.size() > kMostReaders) {
    return std::nullopt;
  }
  for (Value& weights : match.model().values()) {
    if (!weights.is_constant() || weights.tensor.count() != table.tensor.count()) continue;
    const auto is_tied = [&](const Use& use) {
      const Node* product = use.node;
      return product != nullptr && use.index == 1 && product->domain == kLoweredDomain &&
             product->op == "MatMul" && product->provider == gather.provider &&
             MultipliesByTable(*product, table.tensor);
    };
    const auto use = std::ranges::find_if(weights.uses, is_tied);
    if (use == weights.uses.end()) continue;
    Node lookup = gather;
    lookup.SetOperator("tenon.lowered.TiedEmbedding", 1);
    lookup.inputs = {gather.input(1), &weights};
    lookup.attribute_list = {};
    lookup.attribute_list.SetInt("transB", use->node->attributes().Int("transB"));
    return InFloat32(match.model(), std::move(lookup));
  }
  return std::nullopt;
}

}  // namespace tenon::core
