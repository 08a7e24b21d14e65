// Reading an image between its pixels.

#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace tenon::cpu {

// A weighted sum of one plane's pixels, built up axis by axis.
class Sample {
 public:
  struct Term {
    int64_t offset;
    double weight;
  };

  void Start(double weight = 1) { terms_.assign(1, {0, weight}); }

  // Goes on to an axis of this size, with weights for the positions from `first` on. `place` maps
  // a position to the one to read, and those outside the axis count as zero.
  template <class Place>
  void Extend(int64_t size, double first, std::initializer_list<double> weights,
              const Place& place) {
    spare_.clear();
    for (const double weight : weights) {
      const double position = place(first++);
      const bool is_inside = position >= 0 && position < static_cast<double>(size);
      if (weight == 0 || !is_inside) continue;
      for (const Term& term : terms_) {
        spare_.push_back(
            {term.offset * size + static_cast<int64_t>(position), term.weight * weight});
      }
    }
    terms_.swap(spare_);
  }

  void ExtendLinearly(int64_t size, double position) {
    const double below = std::floor(position);
    Extend(size, below, {1 - (position - below), position - below},
           [](double same) { return same; });
  }

  const std::vector<Term>& terms() const { return terms_; }

  template <class T>
  double Of(const T* plane) const {
    double sum = 0;
    for (const Term& term : terms_) sum += term.weight * static_cast<double>(plane[term.offset]);
    return sum;
  }

 private:
  std::vector<Term> terms_;
  std::vector<Term> spare_;
};

}  // namespace tenon::cpu
