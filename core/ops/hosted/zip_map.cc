// ai.onnx.ml.ZipMap: a map from labels to scores for each row.

#include <memory>
#include <utility>

#include "core/ops/hosted.h"

namespace tenon::core {
namespace {

TensorView Labels(const Attributes& attributes) {
  const bool are_strings = !attributes.Strings("classlabels_strings").empty();
  Require(are_strings || !attributes.Ints("classlabels_int64s").empty(), "it has no labels");
  return attributes.Find(are_strings ? "classlabels_strings" : "classlabels_int64s");
}

}  // namespace

void InferZipMap(const HostedLoad& load) { Labels(load.node.attributes()); }

void RunZipMap(const HostedRun& run) {
  const TensorView labels = Labels(run.attributes());
  const TensorView scores = run.input(0);
  const Dims row = {labels.count()};
  Require((scores.rank() == 1 || scores.rank() == 2) && scores.shape().back() == row[0],
          "scores of shape ", scores.shape(), " do not fit ", row[0], " labels");
  const auto keys = std::make_shared<Tensor>(Tensor::Copy(labels.type(), row, labels.data()));
  Tensor::Items maps;
  for (int64_t first = 0; first < scores.count(); first += row[0]) {
    const auto values =
        std::make_shared<Tensor>(Tensor::Copy(kFloat32, row, &scores.As<const float>()[first]));
    maps.push_back(
        std::make_shared<Tensor>(Tensor::Container(TENON_KIND_MAP, kFloat32, {keys, values})));
  }
  run.Give(0, Tensor::Container(TENON_KIND_SEQUENCE, kFloat32, std::move(maps)));
}

}  // namespace tenon::core
