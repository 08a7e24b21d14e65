// Times the candidate GEMM tiles on the device, and remembers the fastest in the disk cache.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "providers/opencl/backend.h"
#include "providers/opencl/program/source.h"
#include "providers/opencl/program/templates.h"

namespace tenon::opencl {
namespace {

constexpr int kRounds = 4;

std::string SourceOf(const Tiles& tiles, const GemmTile& tile) {
  return WriteProgram(ProductTemplate(tiles, tile, {{0, 1}}),
                      {{kFloat32, kFloat32}, kFloat32, {}, kFloat32});
}

// Times a product with this tile. Returns the best of a few rounds, in nanoseconds.
int64_t Time(const Context& host, Backend& backend, const GemmTile& tile, const Product& product) {
  const std::vector<float> ones(size_t{1} * std::max(product.rows, product.columns) * product.depth,
                                1);
  const BufferPool::Lease operand = backend.pool.Take(ones.size() * sizeof(float));
  const BufferPool::Lease result =
      backend.pool.Take(sizeof(float) * product.rows * product.columns);
  backend.queue.Upload(operand.get(), ones.data(), ones.size() * sizeof(float));
  const BoundKernel kernel = {&backend.programs.Get(host, SourceOf(backend.tiles, tile)),
                              backend.tiles.GroupSize(tile),
                              {operand.get(), operand.get()}};
  cl_mem target = result.get();
  const Argument tail = AsArgument(target);
  Run run(backend);
  std::vector<Event> events;
  const Launcher launcher(host, backend, run, {&kernel, 1}, {&tail, 1}, &events);
  for (int round = 0; round < kRounds && launcher.Fits(0); ++round) {
    launcher.LaunchGroups(0, TileCount(tile, product), product);
  }
  run.Wait();
  int64_t best = INT64_MAX;
  for (const Event& event : events) {
    best = std::min(
        best, TimeOf(event, CL_PROFILING_COMMAND_END) - TimeOf(event, CL_PROFILING_COMMAND_START));
  }
  return best;
}

// The product to time: a transformer's layer on many tokens, or on few for the list of small tiles.
Product SampleFor(size_t list, const Tiles& tiles) {
  if (list > 0) return {128, 768, 768};
  return {tiles.compute_units > 16 ? 4096 : 768, 1024, 768};
}

}  // namespace

// The cached result has one digit for each list of tiles: the index of the fastest.
void ChooseTiles(const Context& host, Backend& backend) {
  std::vector<std::vector<GemmTile>>& lists = backend.tiles.gemm;
  std::string candidates = "tuning\n";
  for (const std::vector<GemmTile>& list : lists) {
    for (const GemmTile& tile : list) candidates += SourceOf(backend.tiles, tile);
  }
  const std::string key = backend.programs.KeyOf(candidates);
  std::string winners = host.Load(key.c_str()).value_or("");
  if (winners.empty() && backend.tunes) {
    for (size_t i = 0; i < lists.size(); ++i) {
      std::vector<int64_t> times;
      for (const GemmTile& tile : lists[i]) {
        times.push_back(Time(host, backend, tile, SampleFor(i, backend.tiles)));
        host.Log(Text("opencl: the tile ", Dims{tile.rows, tile.columns, tile.depth}, " with ",
                      Dims{tile.item_rows, tile.item_columns}, " takes ", times.back(), " ns"));
      }
      winners += Text(std::ranges::min_element(times) - times.begin());
    }
    host.Save(key.c_str(), winners);
  }
  for (size_t i = 0; i < winners.size(); ++i) {
    std::swap(lists.at(i).front(), lists.at(i).at(winners[i] - '0'));
  }
}

}  // namespace tenon::opencl
