"""Choosing providers, by Tenon's names or by ONNX Runtime's."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tenon import _native, _operators

_Name: TypeAlias = str | os.PathLike[str] | _operators.Provider
Provider: TypeAlias = _Name | tuple[_Name, Mapping[str, object]]

OWN_NAMES = {"CPUExecutionProvider": "cpu", "DnnlExecutionProvider": "dnnl"}
_PEER_NAMES = {own: peer for peer, own in OWN_NAMES.items()}


class Choice(NamedTuple):
    name: str
    options: dict[str, str]
    in_python: _operators.Provider | None = None


def get_available_providers() -> list[str]:
    """Lists the installed providers that have a name in ONNX Runtime, the faster first.

    The command `tenon providers` lists all providers.
    """
    return [peer for peer, own in OWN_NAMES.items() if _native.options_of(own) is not None]


def choose(
    providers: Sequence[Provider] | None, provider_options: Sequence[Mapping[str, object]] | None
) -> list[Choice]:
    """Resolves the `providers` and `provider_options` arguments of a session.

    ONNX Runtime's names are translated to Tenon's, and their options that Tenon's provider does not
    know are dropped. Such a name with no available provider is skipped with a warning. If the
    variable TENON_PROVIDERS is set, it overrides all but the providers in Python.
    """
    if isinstance(providers, str | _operators.Provider):
        raise TypeError(f"providers must be a list, such as [{providers!r}]")
    pairs = [each if isinstance(each, tuple) else (each, {}) for each in providers or ()]
    if overriding := _native.providers_from_environment():
        kept = [
            Choice(own.name, {}, own) for own, _ in pairs if isinstance(own, _operators.Provider)
        ]
        return kept + [Choice(*choice) for choice in overriding]
    if provider_options:
        if len(provider_options) != len(pairs) or any(options for _, options in pairs):
            raise ValueError("provider_options needs one dict for each name in providers")
        pairs = [(name, own) for (name, _), own in zip(pairs, provider_options, strict=True)]
    choices: list[Choice] = []
    for given, options in pairs:
        if isinstance(given, _operators.Provider):
            if options:
                raise ValueError(f"{given!r} takes no options")
            if choices and not choices[-1].in_python:
                raise ValueError(
                    f'{given!r} is in Python, so it must come before "{choices[-1].name}"'
                )
            choices.append(Choice(given.name, {}, given))
            continue
        name, texts = os.fspath(given), {key: str(value) for key, value in (options or {}).items()}
        if not (name.isidentifier() and name.endswith("ExecutionProvider")):
            choices.append(Choice(name, texts))
            continue
        own = OWN_NAMES.get(name)
        known = None if own is None else _native.options_of(own)
        if own is None or known is None:
            message = f"{name} is not available, so the next provider is used"
            warnings.warn(f"{message}. These are: {get_available_providers()}", stacklevel=3)
        elif all(choice.name != own for choice in choices):
            choices.append(Choice(own, {key: texts[key] for key in known if key in texts}))
    return choices


def describe(choices: Sequence[Choice]) -> dict[str, dict[str, str]]:
    """Maps each provider to its options, in order of priority and by ONNX Runtime's name if any."""
    described = {_PEER_NAMES.get(name, name): dict(options) for name, options, _ in choices}
    described.setdefault(_PEER_NAMES["cpu"], {})
    return described


def find_idle(choices: Sequence[Choice], session: _native.Session) -> list[str]:
    """Returns a warning for each provider in Python that takes no node."""
    messages = []
    for name in (choice.name for choice in choices if choice.in_python):
        if any(provider == name for _, _, provider in session.steps()):
            continue
        # That it lacks most operators says less than why it declines those that it has.
        reasons = Counter(why for who, why in session.refusals() if who == name)
        del reasons["no kernel"]
        commonest = "".join(f"; its commonest reason is: {x}" for x, _ in reasons.most_common(1))
        messages.append(f'provider "{name}" takes no node of this model{commonest}')
    return messages
