"""The names of ONNX Runtime's native module."""

import tenon
from tenon import *  # noqa: F403
from tenon._stand_in import InferenceSession as InferenceSession
from tenon.errors import *  # noqa: F403

SessionIOBinding = tenon.IOBinding


def get_version_string() -> str:
    return tenon._native.peer_version


# Programs may catch these, but Tenon never raises them.
class EPFail(tenon.Error): ...


class EngineError(tenon.Error): ...


class ModelLoaded(tenon.Error): ...


class NoModel(tenon.Error): ...
