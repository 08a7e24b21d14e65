"""Inputs as they come from real sensors and masks, on which fast paths tend to go wrong."""

import numpy as np


def some_elements(d, data):
    return d.numbers.integers(data.size, size=d.randint(1, 3))


def outliers(d, data):
    data.flat[some_elements(d, data)] *= d.choice([1e3, 1e5, 1e7])


def non_finite(d, data):
    data.flat[some_elements(d, data)] = d.choice([np.nan, np.inf, -np.inf])


def blank_region(d, data):
    """Zeros in a box over the last two axes, such as the bars of a letterboxed image."""
    box = [slice(*sorted(d.sample(range(size + 1), 2))) for size in data.shape[-2:]]
    data[..., *box] = 0


def constant_rows(d, data):
    rows = data.reshape(-1, *data.shape[-1:])
    rows[d.numbers.random(len(rows)) < d.choice([0.3, 1])] = d.choice([0.1, -7.3, 12345.678])


def extreme_feeds(d, feeds):
    """The same inputs, with one kind of extreme in at least one of those that are float32."""
    spoil = d.choice([outliers, non_finite, blank_region, constant_rows])
    names = [name for name, data in feeds.items() if data.dtype == np.float32 and data.size > 1]
    spoiled = {name: feeds[name].copy() for name in names[:1] + names[1:] * d.chance(0.3)}
    for data in spoiled.values():
        spoil(d, data)
    return feeds | spoiled
