// TfIdfVectorizer, which counts the n-grams of each row that occur in a given pool.

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

// The pool's n-grams as a trie. Its edges are labelled with the words' positions in the vocabulary.
// The node for the single word at position i is i, so only longer n-grams need a second look-up.
class NGrams {
 public:
  explicit NGrams(const Attributes& attributes)
      : pool_(FirstList(attributes, {"pool_strings", "pool_int64s"})),
        words_(pool_),
        shortest_(attributes.Int("min_gram_length")),
        longest_(attributes.Int("max_gram_length")),
        most_skipped_(attributes.Int("max_skip_count")) {
    Require(pool_ && shortest_ >= 1 && longest_ >= shortest_ && most_skipped_ >= 0,
            "the pool or the lengths are invalid");
    const Shape starts = attributes.Ints("ngram_counts");
    const int64_t count = std::ssize(attributes.Ints("ngram_indexes"));
    Require(pool_.count() <= INT32_MAX / 2, "the pool is past the limit of 2^30 words");
    std::vector<int64_t> words(pool_.count());
    words_.Find(pool_, 0, words);
    numbers_.resize(words.size(), -1);
    int64_t next = 0;
    for (int64_t length = 1; length <= std::ssize(starts); ++length) {
      const int64_t end = length < std::ssize(starts) ? starts[length] : pool_.count();
      Require(starts[length - 1] >= 0 && end <= pool_.count(), "ngram_counts ", starts,
              " is outside the pool");
      for (int64_t first = starts[length - 1]; first <= end - length; first += length) {
        Require(next < count, "the pool has more n-grams than ngram_indexes");
        int64_t node = words[first];
        for (int64_t i = first + 1; i < first + length; ++i) {
          node = children_.FindOrAdd(Edge(node, words[i]), std::ssize(numbers_));
          if (node == std::ssize(numbers_)) numbers_.push_back(-1);
        }
        numbers_[node] = next++;
      }
    }
  }

  // Calls `found(index)` with the pool index of each n-gram in one row of the input, once for every
  // occurrence. `words` is working memory of the row's length.
  template <class Found>
  void Find(TensorView input, int64_t first, std::span<int64_t> words, const Found& found) const {
    const int64_t length = std::ssize(words);
    words_.Find(input, first, words);
    for (int64_t skipped = 0; skipped <= std::min(most_skipped_, length); ++skipped) {
      // Skipping does not affect single words, so they are counted only once.
      const int64_t shortest = std::max<int64_t>(shortest_, skipped > 0 ? 2 : 1);
      for (int64_t start = 0; start < length; ++start) {
        int64_t node = words[start];
        for (int64_t size = 1, i = start; node != Vocabulary::kAbsent; ++size) {
          if (size >= shortest && numbers_[node] >= 0) found(numbers_[node]);
          i += skipped + 1;
          if (size == longest_ || i >= length || words[i] == Vocabulary::kAbsent) break;
          node = children_.Find(Edge(node, words[i]));
        }
      }
    }
  }

 private:
  static int64_t Edge(int64_t node, int64_t word) { return node << 32 | word; }

  TensorView pool_;
  Vocabulary words_;
  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  Vocabulary children_;
  std::vector<int64_t> numbers_;  // For each node, the index of the n-gram that ends there, or -1.
};

}  // namespace

Kernel MakeTfIdf(PrepareContext& context) {
  const auto grams = std::make_shared<const NGrams>(context.attributes());
  const size_t mode = context.attributes().Choose("mode", {"TF", "IDF", "TFIDF"});
  const Shape indexes = context.attributes().Ints("ngram_indexes");
  std::vector<int64_t> sorted(indexes.begin(), indexes.end());
  std::ranges::sort(sorted);
  const bool shares_columns = std::ranges::adjacent_find(sorted) != sorted.end();
  return {[=](KernelContext& run) {
    const int64_t length = run.input(0).shape().back();
    const int64_t width = run.output(0).shape().back();
    const Shape columns = run.attributes().Ints("ngram_indexes");
    const std::span<const float> weights =
        mode == 0 ? std::span<const float>() : run.attributes().Floats("weights");
    Require(weights.empty() || weights.size() >= columns.size(), "expected a weight for each of ",
            columns.size(), " n-grams, but found ", weights.size());
    const auto score_rows = [&](int64_t begin, int64_t end) {
      std::vector<int64_t> words(length);
      std::vector<uint32_t> counts(columns.size());
      // The n-grams whose count is not zero.
      const auto seen = std::make_unique_for_overwrite<int64_t[]>(columns.size() + 1);
      for (int64_t row = begin; row < end; ++row) {
        size_t distinct = 0;
        grams->Find(run.input(0), row * length, words, [&](int64_t gram) {
          seen[distinct] = gram;
          distinct += counts[gram]++ == 0;
        });
        const std::span<float> scores = run.Output<float>(0).subspan(row * width, width);
        std::ranges::fill(scores, 0.0F);
        // Where n-grams share a column, the result depends on their order.
        if (shares_columns) std::ranges::sort(std::span(seen.get(), distinct));
        for (const int64_t gram : std::span(seen.get(), distinct)) {
          const float weight = weights.empty() ? 1 : weights[gram];
          const auto count = static_cast<float>(std::exchange(counts[gram], 0));
          float& score = scores[columns[gram]];
          score = mode == 1 ? weight : score + count * weight;
        }
      }
    };
    ParallelRanges(run, run.output(0).count() / width, 16 * length + width, score_rows);
  }};
}

}  // namespace tenon::cpu
