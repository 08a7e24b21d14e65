#include "providers/cpu/matmul/weights.h"

#include <algorithm>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/matmul/gemm_panel.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kShortBlock = 8 * kTileRows;

// Whether weights of this many words stay in the cache while A and C pass through it.
bool StayCached(const Context& context, int64_t words) {
  return words <= CachesOf(context).level2 / 4;
}

// A block needs enough rows to repay loading or expanding a panel of B, and few enough for its part
// of A to stay in the cache.
int64_t RowsPerBlock(const Context& context, const ProductSizes& sizes) {
  const bool is_cheap = StayCached(context, sizes.depth * sizes.columns) && sizes.buffer_size == 0;
  return is_cheap ? kShortBlock : 48 * kTileRows;
}

void StageRows(const Weights& weights, const Product& product, int64_t begin, int64_t end,
               float* staged) {
  const int64_t words = weights.staging().words;
  if (product.row_starts == nullptr) {
    return weights.Stage(product.row(begin), product.a_stride, end - begin, staged, words);
  }
  for (int64_t row = begin; row < end; ++row, staged += words) {
    weights.Stage(product.row(row), 0, 1, staged, words);
  }
}

// Stages the rows of `count` products, one product after the other, on all threads.
const float* StageAll(const Context& context, const Weights& weights, int64_t count, int64_t rows,
                      absl::FunctionRef<Product(int64_t)> product) {
  const int64_t words = weights.staging().words;
  auto* staged = context.Scratch<float>(count * rows * words);
  ParallelRanges(context, count * rows, weights.depth(), [&](int64_t begin, int64_t end) {
    for (int64_t next = begin; next < end;) {
      const int64_t row = next % rows;
      const int64_t taken = std::min(rows - row, end - next);
      StageRows(weights, product(next / rows), row, row + taken, staged + next * words);
      next += taken;
    }
  });
  return staged;
}

Product WithStagedRows(Product product, const float* staged, int64_t words) {
  product.a = staged;
  product.a_stride = words;
  product.row_starts = nullptr;
  product.runs = {};
  product.is_staged = true;
  return product;
}

// For a tall product with small weights. Each task stages a short block of rows and multiplies it
// at once, so the staged rows never leave the cache, and the next rows arrive during the
// arithmetic.
void StageAndMultiplyBlocks(const Context& context, const Weights& weights,
                            const Product& product) {
  const int64_t words = weights.staging().words;
  const int64_t panels = PanelLayoutOf(weights.isa()).count(product.columns);
  auto* buffers = context.Scratch<float>(context.threads() * kShortBlock * words);
  context.ParallelFor(CeilDiv(product.rows, kShortBlock), [&](int64_t block, int worker) {
    const int64_t begin = block * kShortBlock;
    const int64_t end = std::min(begin + kShortBlock, product.rows);
    float* staged = buffers + worker * kShortBlock * words;
    StageRows(weights, product, begin, end, staged);
    Product part = WithStagedRows(product, staged, words);
    part.c += begin * product.c_stride;
    part.epilogue = product.epilogue.From(0, begin * product.c_stride);
    const int64_t later = product.row_starts == nullptr && product.a_stride == product.depth
                              ? std::min(kShortBlock, product.rows - end) * product.depth
                              : 0;
    for (int64_t panel = 0; panel < panels; ++panel) {
      const int64_t share = later / panels;
      const std::span upcoming(share > 0 ? product.row(end) + panel * share : nullptr, share);
      weights.MultiplyPanel(part, {panel, 0, end - begin, nullptr, upcoming});
    }
  });
}

}  // namespace

Product Weights::Times(const float* a, int64_t rows, float* c, const Epilogue& epilogue) const {
  return {.rows = rows,
          .columns = columns_,
          .depth = depth_,
          .a = a,
          .a_stride = depth_,
          .c = c,
          .c_stride = columns_,
          .epilogue = epilogue};
}

void Weights::MultiplyAll(const Context& context, int64_t count,
                          absl::FunctionRef<Product(int64_t)> product) const {
  if (count == 0) return;
  const Product first = product(0);
  const int64_t words = first.is_staged ? 0 : staging_.words;
  if (words > 0 && count == 1 && first.rows >= 2 * kShortBlock * context.threads() &&
      StayCached(context, depth_words() * columns_) && BufferSize(first.rows) == 0) {
    return StageAndMultiplyBlocks(context, *this, first);
  }
  const float* staged = words > 0 ? StageAll(context, *this, count, first.rows, product) : nullptr;
  // Threads keep their own panels in their own caches.
  const bool is_backwards = first.is_backwards && context.threads() == 1;
  const int64_t last_panel = PanelLayoutOf(isa_).count(first.columns) - 1;
  ForEachPanel(context, {count, first.rows, first.columns, depth_words(), BufferSize(first.rows)},
               [&](int64_t index, PanelTask task) {
                 if (is_backwards) task.panel = last_panel - task.panel;
                 const Product& own = count == 1 ? first : product(index);
                 if (staged == nullptr) return MultiplyPanel(own, task);
                 MultiplyPanel(WithStagedRows(own, staged + index * own.rows * words, words), task);
               });
}

void Weights::Multiply(const Context& context, const Product& product) const {
  MultiplyAll(context, 1, [&](int64_t) { return product; });
}

void Weights::MultiplyHere(const Product& product, float* buffer) const {
  const int64_t panels = product.rows > 0 ? PanelLayoutOf(isa_).count(product.columns) : 0;
  for (int64_t panel = 0; panel < panels; ++panel) {
    MultiplyPanel(product, {panel, 0, product.rows, buffer});
  }
}

void Weights::ReadColumn(int64_t /*column*/, float* /*target*/) const {
  Fail(TENON_INTERNAL_ERROR, "these weights cannot be read back");
}

void MultiplySiblings(const Context& context, std::span<Sibling> siblings) {
  const PanelLayout layout = PanelLayoutOf(IsaOf(context));
  ProductSizes sizes = {1, siblings[0].product.rows, 0, 0};
  Sibling* merged_end = siblings.data();
  for (Sibling sibling : siblings) {
    const Weights& weights = *sibling.weights;
    if (!weights.HasPanels(sizes.rows)) {
      weights.Multiply(context, sibling.product);
      continue;
    }
    if (const Weights::Staging staging = weights.staging(); staging.words > 0) {
      const Sibling* twin = std::find_if(siblings.data(), merged_end, [&](const Sibling& other) {
        return staging.kind != 0 && other.weights->staging() == staging;
      });
      const auto product = [&](int64_t) { return sibling.product; };
      const float* staged =
          twin != merged_end ? twin->product.a : StageAll(context, weights, 1, sizes.rows, product);
      sibling.product = WithStagedRows(sibling.product, staged, staging.words);
    }
    sizes.columns += layout.count(weights.columns()) * layout.width;
    sizes.depth = std::max(sizes.depth, weights.depth_words());
    sizes.buffer_size = std::max(sizes.buffer_size, weights.BufferSize(sizes.rows));
    *merged_end++ = sibling;
  }
  ForEachPanel(context, sizes, [&](int64_t, PanelTask task) {
    const Sibling* owner = siblings.data();
    while (task.panel >= layout.count(owner->product.columns)) {
      task.panel -= layout.count(owner++->product.columns);
    }
    owner->weights->MultiplyPanel(owner->product, task);
  });
}

const float* Packer::Pack(size_t input, const std::string& layout, int64_t count,
                          absl::FunctionRef<void(float*)> fill) const {
  if (preparing_ != nullptr) return preparing_->Pack<float>(input, layout, count, fill);
  auto* packed = context_.Scratch<float>(count);
  fill(packed);
  return packed;
}

void ForEachPanel(const Context& context, const ProductSizes& sizes,
                  absl::FunctionRef<void(int64_t, const PanelTask&)> multiply) {
  const int64_t count = sizes.count;
  const int64_t rows = sizes.rows;
  const int64_t panels = PanelLayoutOf(IsaOf(context)).count(sizes.columns);
  if (rows == 0 || panels == 0) return;

  // Threads pay off from about five microseconds of arithmetic, or of reading weights.
  constexpr double kWorthThreads = 256 << 10;
  const double work = static_cast<double>(count * std::max(rows, kTileRows)) *
                      static_cast<double>(sizes.depth * sizes.columns);
  const int64_t threads = work < kWorthThreads ? 1 : context.threads();
  const int64_t tiles = CeilDiv(rows, kTileRows);
  int64_t blocks = CeilDiv(rows, RowsPerBlock(context, sizes));
  // If there are few tasks, their number must be a multiple of the thread count. If there are many,
  // work stealing balances the threads.
  while (blocks < tiles && count * panels * blocks < 8 * threads &&
         count * panels * blocks % threads != 0) {
    ++blocks;
  }
  float* buffers =
      sizes.buffer_size > 0 ? context.Scratch<float>(threads * sizes.buffer_size) : nullptr;

  // A thread takes consecutive tasks, so they are ordered to share a block of the larger operand.
  const bool by_rows = rows > sizes.columns;
  const auto task = [&](int64_t index, int worker) {
    const int64_t within = index % (panels * blocks);
    const int64_t block = by_rows ? within / panels : within % blocks;
    const int64_t panel = by_rows ? within % panels : within / blocks;
    const auto start = [&](int64_t b) { return std::min(tiles * b / blocks * kTileRows, rows); };
    multiply(index / (panels * blocks),
             {panel, start(block), start(block + 1), buffers + worker * sizes.buffer_size});
  };
  if (threads > 1) return context.ParallelFor(count * panels * blocks, task);
  for (int64_t index = 0; index < count * panels * blocks; ++index) task(index, 0);
}

}  // namespace tenon::cpu
