// Interpolates an image between its pixels.

#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace tenon::cpu {

// A weighted sum of the pixels of one plane, built up one axis at a time. It can then be applied to
// every channel. For example, this interpolates bilinearly at row 1.5 and column 2.25:
//
//   sample.Start();
//   sample.ExtendLinearly(height, 1.5);  // Two terms.
//   sample.ExtendLinearly(width, 2.25);  // Four terms.
//   value = sample.Of(plane);
class Sample {
 public:
  struct Term {
    int64_t offset;
    double weight;
  };

  void Start(double weight = 1) { terms_.assign(1, {0, weight}); }

  // Adds the next axis, which has this size. `weights` belong to consecutive positions from `first`
  // on. `place` maps each position to the one to read, and positions outside the axis count as
  // zero.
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
