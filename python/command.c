// Makes the tenon command a library, so that it can run inside a Python process and call operators
// that are written in Python. To the command, this library is also a provider: the one whose table
// Python has given it.

#include "tenon/provider.h"

int main(int argc, char** argv);  // The command's own, from tools/cli.

static const TenonProviderDef* python_provider;

TENON_EXPORT int TenonCommandMain(const TenonProviderDef* provider, int argc, char** argv) {
  python_provider = provider;
  return main(argc, argv);
}

const TenonProviderDef* TenonProviderEntry(uint32_t host_abi_version) {
  return host_abi_version >= TENON_ABI_VERSION ? python_provider : NULL;
}
