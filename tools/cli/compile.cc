// `tenon compile`: saves a model as a plan, with its weights packed and its subgraphs compiled.

#include <iostream>

#include "tools/cli/commands.h"

namespace tenon::cli {

int CompilePlan(const Arguments& arguments) {
  Compile(arguments.model, arguments.output, arguments.session);
  std::cout << "Wrote " << arguments.output.string() << ", " << file_size(arguments.output)
            << " bytes\n";
  return 0;
}

}  // namespace tenon::cli
