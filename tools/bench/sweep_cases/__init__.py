"""The cases of `tools/dev bench-operators`, by family."""

from . import classical, convolutions, elementwise, movement, products, reductions, sampling

FAMILIES = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (classical, convolutions, elementwise, movement, products, reductions, sampling)
}
