// The optimizers of ai.onnx.preview.training. After the learning rate and the count of updates, a
// node has several tensors, then their gradients, and then each kind of state for all of them. It
// returns the new tensors and the new states in that order.

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

class Update {
 public:
  Update(Composite& c, size_t states)
      : c_(c), tensors_((c.node().inputs.size() - 2) / (2 + states)) {
    Require(c.node().inputs.size() == 2 + tensors_ * (2 + states) &&
                c.node().outputs.size() == tensors_ * (1 + states),
            "expected ", 2 + states, " inputs and ", 1 + states, " outputs for each tensor");
  }

  size_t tensors() const { return tensors_; }
  Wire Number(double value) const { return c_.Like(value, Current(0)); }
  Wire Factor(std::string_view attribute) const { return Number(c_.attributes().Float(attribute)); }
  Wire Rate() const { return c_.Cast(c_.input(0), Current(0).type()); }
  Wire Count() const { return c_.Cast(c_.input(1), Current(0).type()); }
  // `first` in the first update, and `later` in all others.
  Wire ByCount(Wire first, Wire later) const {
    return c_.Op("Where", {c_.Op("Greater", {Count(), Number(0)}), later, first});
  }

  Wire Current(size_t tensor) const { return c_.input(2 + tensor); }
  // With that of the regularization.
  Wire Gradient(size_t tensor) const {
    return Factor("norm_coefficient") * Current(tensor) + c_.input(2 + tensors_ + tensor);
  }
  Wire State(size_t tensor, size_t kind) const {
    return c_.input(2 + (2 + kind) * tensors_ + tensor);
  }
  void Return(size_t tensor, Composite::Wires results) const {
    size_t output = tensor;
    for (const Wire result : results) {
      c_.Return(result, output);
      output += tensors_;
    }
  }

 private:
  Composite& c_;
  size_t tensors_;
};

}  // namespace

void ExpandAdagrad(Composite& c) {
  const Update u(c, 1);
  const Wire rate = u.Rate() / (u.Number(1) + u.Count() * u.Factor("decay_factor"));
  for (size_t i = 0; i < u.tensors(); ++i) {
    const Wire gradient = u.Gradient(i);
    const Wire squares = u.State(i, 0) + gradient * gradient;
    const Wire step = gradient / (c.Op("Sqrt", {squares}) + u.Factor("epsilon"));
    u.Return(i, {u.Current(i) - rate * step, squares});
  }
}

void ExpandAdam(Composite& c) {
  const Update u(c, 2);
  const Wire one = u.Number(1);
  const Wire alpha = u.Factor("alpha");
  const Wire beta = u.Factor("beta");
  const Wire correction = c.Op("Sqrt", {one - c.Op("Pow", {beta, u.Count()})}) /
                          (one - c.Op("Pow", {alpha, u.Count()}));
  const Wire rate = u.Rate() * u.ByCount(one, correction);
  const Wire kept = one - u.Factor("norm_coefficient_post");
  for (size_t i = 0; i < u.tensors(); ++i) {
    const Wire gradient = u.Gradient(i);
    const Wire average = alpha * u.State(i, 0) + (one - alpha) * gradient;
    const Wire squares = beta * u.State(i, 1) + (one - beta) * gradient * gradient;
    const Wire step = average / (c.Op("Sqrt", {squares}) + u.Factor("epsilon"));
    u.Return(i, {kept * (u.Current(i) - rate * step), average, squares});
  }
}

void ExpandMomentum(Composite& c) {
  const Update u(c, 1);
  const bool is_nesterov = c.attributes().Choose("mode", {"standard", "nesterov"}) == 1;
  const Wire alpha = u.Factor("alpha");
  const Wire beta = u.ByCount(u.Number(1), u.Factor("beta"));
  for (size_t i = 0; i < u.tensors(); ++i) {
    const Wire gradient = u.Gradient(i);
    const Wire momentum = alpha * u.State(i, 0) + beta * gradient;
    const Wire step = is_nesterov ? gradient + alpha * momentum : momentum;
    u.Return(i, {u.Current(i) - u.Rate() * step, momentum});
  }
}

}  // namespace tenon::core
