// The router of MoE and QMoE, which chooses the experts of each token and weighs their results.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/quantize/quantized_tensor.h"

namespace tenon::cpu {

// One token's choice of one expert.
struct Route {
  int64_t expert;
  int64_t token;
  float weight;
};

class ExpertRouter {
 public:
  // If `always_normalizes`, the softmax is taken of only the chosen logits, whatever the attribute
  // normalize_routing_weights says.
  ExpertRouter(const KernelContext& context, bool always_normalizes)
      : context_(context),
        given_weights_(context.input(kGivenWeights)),
        experts_(context.input(1).shape()[1]),
        chosen_(context.attributes().Int("k")),
        normalizes_(context.attributes().Flag("normalize_routing_weights") ||
                    (always_normalizes && !given_weights_)) {}

  // Returns the routes of all tokens in scratch memory, sorted by expert and then by token. Routes
  // whose weight is zero are left out.
  std::span<const Route> Routes() const {
    const int64_t tokens = context_.input(1).shape()[0];
    const std::span routes(context_.Scratch<Route>(tokens * chosen_), tokens * chosen_);
    auto* logits = context_.Scratch<float>(tokens * experts_);
    auto* ranking = context_.Scratch<int64_t>(tokens * experts_);
    ParallelItems(context_, tokens, 16 * experts_, [&](int64_t token) {
      const std::span own(logits + token * experts_, experts_);
      const std::span choices = routes.subspan(token * chosen_, chosen_);
      Numbers::Of(context_.input(1)).Read(token * experts_, experts_, own.data());
      Choose(token, own, {ranking + token * experts_, own.size()}, choices);
      Weigh(own, choices);
    });
    const std::span used =
        routes.first(routes.size() - std::ranges::remove(routes, 0.0F, &Route::weight).size());
    std::ranges::sort(used, {},
                      [](const Route& route) { return std::pair(route.expert, route.token); });
    return used;
  }

 private:
  static constexpr size_t kGivenWeights = 14;  // QMoE's input router_weights.

  // Takes the largest logits, in falling order. Of equal logits the later wins, as in ONNX Runtime.
  // A NaN wins too, so that it reaches the result.
  void Choose(int64_t token, std::span<const float> logits, std::span<int64_t> ranking,
              std::span<Route> choices) const {
    std::iota(ranking.begin(), ranking.end(), 0);
    std::ranges::partial_sort(ranking, ranking.begin() + chosen_, std::greater(), [&](int64_t i) {
      return std::pair(std::isnan(logits[i]) ? INFINITY : logits[i], i);
    });
    for (int64_t i = 0; i < chosen_; ++i) choices[i] = {ranking[i], token, 0};
  }

  void Weigh(std::span<const float> logits, std::span<Route> choices) const {
    const float largest = logits[choices[0].expert];
    float total = 0;
    for (Route& route : choices) {
      route.weight = given_weights_
                         ? Numbers::Of(given_weights_)[route.token * experts_ + route.expert]
                         : std::exp(logits[route.expert] - largest);
      total += route.weight;
    }
    if (!normalizes_) {
      if (given_weights_) return;
      total = 0;
      for (const float logit : logits) total += std::exp(logit - largest);
    }
    for (Route& route : choices) route.weight = total != 0 ? route.weight / total : 0;
  }

  const KernelContext& context_;
  TensorView given_weights_;
  int64_t experts_;
  int64_t chosen_;
  bool normalizes_;
};

}  // namespace tenon::cpu
