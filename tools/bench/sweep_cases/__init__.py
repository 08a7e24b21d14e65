"""The cases of `tools/dev bench-operators`, by family."""

from . import (
    classical,
    contrib,
    convolutions,
    elementwise,
    movement,
    products,
    reductions,
    sampling,
)

FAMILIES = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (
        classical,
        contrib,
        convolutions,
        elementwise,
        movement,
        products,
        reductions,
        sampling,
    )
}
