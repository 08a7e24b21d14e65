// The chip's compiler, which only the developer's machine has.

#pragma once

#include <string>
#include <tenon/provider.hpp>

namespace npu {

// Declines a quantized group that the chip cannot run, by throwing the reason.
void CheckGroup(tenon::PrepareContext& group);

void ChooseSubgraph(tenon::ProposalContext& subgraph);

// Returns the bytes of a Program, which has the weights inside.
std::string Translate(const tenon::PrepareContext& subgraph);

}  // namespace npu
