"""Saving a model as a plan."""

import os
import warnings
from collections.abc import Mapping, Sequence

from tenon import _providers
from tenon._options import SessionOptions
from tenon._source import Source


def compile(
    path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
    plan: str | os.PathLike[str],
    sess_options: SessionOptions | None = None,
    providers: Sequence[_providers.Provider] | None = None,
    provider_options: Sequence[Mapping[str, object]] | None = None,
) -> None:
    """Does the work of opening a session, and saves the result in the file `plan`.

    InferenceSession then opens that file in the model's place, with the same providers.
    """
    source, options = Source.of(path_or_bytes), sess_options or SessionOptions()
    choices = _providers.choose(providers or options._chosen, provider_options)
    settings = options._to_native(choices, source.data_folder)
    source.compile(os.fspath(plan), settings)
    for message in settings.warnings():
        warnings.warn(message, stacklevel=2)
