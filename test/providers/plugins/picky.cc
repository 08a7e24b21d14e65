// A provider of subgraphs whose option `choice` says what it does with the host's proposals.

#include <tenon/provider.hpp>

namespace {

struct Picky {
  explicit Picky(const tenon::Options& options) : choice(options.Get("choice")) {}
  std::string choice;
};

void Choose(tenon::ProposalContext& subgraph) {
  const std::string& choice = subgraph.provider<Picky>().choice;
  const size_t count = subgraph.body_count();
  tenon::Require(choice != "nothing", "it wants nothing");
  tenon::Require(choice != "no_abs_and_two" || count >= 2, "it wants at least two nodes");
  for (size_t i = 0; i < count; ++i) {
    if (choice.starts_with("no_abs") && subgraph.body(i).op() == "Abs") subgraph.Decline(i);
    if (choice == "pairs") subgraph.Assign(i, static_cast<int32_t>(i / 2));
    if (choice == "alternate") subgraph.Assign(i, static_cast<int32_t>(i % 2));
  }
}

tenon::Kernel CompileNothing(tenon::PrepareContext& /*subgraph*/) {
  return {[](tenon::KernelContext&) { tenon::Fail(TENON_UNSUPPORTED, "it only chooses"); }};
}

constexpr tenon::KernelDef kKernels[] = {
    {.op = "Abs", .types = {tenon::kFloat32}},
    {.op = "Neg", .types = {tenon::kFloat32}},
    {.op = "Relu", .types = {tenon::kFloat32}},
    {.op = "Swish", .types = {tenon::kFloat32}},
    {.op = "Sigmoid", .types = {tenon::kFloat32}},
    {.domain = "tenon.quantised", .op = "Conv", .types = {tenon::kInt8}},
};

constexpr TenonEntry kOptions[] = {
    {"choice", "nothing, no_abs, no_abs_and_two, pairs or alternate"}};

}  // namespace

TENON_PROVIDER("picky", kKernels, .options = kOptions, .option_count = 1,
               .create = tenon::CreateWith<Picky>, .destroy = tenon::DestroyWith<Picky>,
               .compile = tenon::CompileWith<CompileNothing>, .choose = tenon::ChooseWith<Choose>);
