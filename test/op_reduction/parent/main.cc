// Prints the operators that a model runs.

#include <cstdio>
#include <tenon/tenon.hpp>

int main(int /*argc*/, char** argv) try {
  const tenon::Session session(argv[1]);
  for (const TenonStep* step : session.steps()) std::puts(step->op);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
