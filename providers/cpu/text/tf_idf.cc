// TfIdfVectorizer, which counts the n-grams of each row that occur in a given pool.

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

// The pool's n-grams as a trie. Its edges are labelled with the words' positions in the vocabulary.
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
    int64_t next = 0;
    for (int64_t length = 1; length <= std::ssize(starts); ++length) {
      const int64_t end = length < std::ssize(starts) ? starts[length] : pool_.count();
      Require(starts[length - 1] >= 0 && end <= pool_.count(), "ngram_counts ", starts,
              " is outside the pool");
      for (int64_t first = starts[length - 1]; first <= end - length; first += length) {
        Require(next < count, "the pool has more n-grams than ngram_indexes");
        size_t node = 0;
        for (int64_t i = first; i < first + length; ++i) {
          node = children_.try_emplace({node, words_.Find(pool_, i)}, children_.size() + 1)
                     .first->second;
        }
        numbers_.resize(children_.size() + 1, -1);
        numbers_[node] = next++;
      }
    }
  }

  // Returns the pool index of each n-gram that occurs in one row of the input. The list is sorted,
  // and has an entry for every occurrence.
  std::vector<int64_t> Find(TensorView input, int64_t first, int64_t length) const {
    std::vector<int64_t> found;
    std::vector<int64_t> words(length);
    for (int64_t i = 0; i < length; ++i) words[i] = words_.Find(input, first + i);
    for (int64_t skipped = 0; skipped <= std::min(most_skipped_, length); ++skipped) {
      // Skipping does not affect single words, so they are counted only once.
      const int64_t shortest = std::max<int64_t>(shortest_, skipped > 0 ? 2 : 1);
      for (int64_t start = 0; start < length; ++start) {
        size_t node = 0;
        for (int64_t size = 1, i = start; size <= longest_ && i < length;
             ++size, i += skipped + 1) {
          const auto child = children_.find({node, words[i]});
          if (child == children_.end()) break;
          node = child->second;
          if (size >= shortest && numbers_[node] >= 0) found.push_back(numbers_[node]);
        }
      }
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  TensorView pool_;
  Vocabulary words_;
  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  std::map<std::pair<size_t, int64_t>, size_t> children_;
  std::vector<int64_t> numbers_;  // For each node, the index of the n-gram that ends there, or -1.
};

}  // namespace

Kernel MakeTfIdf(PrepareContext& context) {
  const auto grams = std::make_shared<const NGrams>(context.attributes());
  const size_t mode = context.attributes().Choose("mode", {"TF", "IDF", "TFIDF"});
  return {[=](KernelContext& run) {
    const int64_t length = run.input(0).shape().back();
    const int64_t width = run.output(0).shape().back();
    const Shape columns = run.attributes().Ints("ngram_indexes");
    const std::span<const float> weights =
        mode == 0 ? std::span<const float>() : run.attributes().Floats("weights");
    Require(weights.empty() || weights.size() >= columns.size(), "expected a weight for each of ",
            columns.size(), " n-grams, but found ", weights.size());
    ParallelItems(run, run.output(0).count() / width, 16 * length + width, [&](int64_t row) {
      const std::span<float> scores = run.Output<float>(0).subspan(row * width, width);
      std::ranges::fill(scores, 0.0F);
      const std::vector<int64_t> found = grams->Find(run.input(0), row * length, length);
      for (auto gram = found.begin(); gram != found.end();) {
        const auto next = std::upper_bound(gram, found.end(), *gram);
        const float weight = weights.empty() ? 1 : weights[*gram];
        float& score = scores[columns[*gram]];
        score = mode == 1 ? weight : score + static_cast<float>(next - gram) * weight;
        gram = next;
      }
    });
  }};
}

}  // namespace tenon::cpu
