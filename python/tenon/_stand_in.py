"""Lets Tenon replace the package onnxruntime in programs that import it."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

from tenon import _session, errors
from tenon._files import C_LIBRARY, STAND_IN
from tenon._options import SessionOptions


class InferenceSession(_session.InferenceSession):
    """A session that also has the private attributes of ONNX Runtime's, which libraries read."""

    @property
    def _model_path(self) -> str | None:
        return None if isinstance(self._source.model, bytes) else str(self._source.model)

    @property
    def _model_bytes(self) -> bytes | None:
        return self._source.model if isinstance(self._source.model, bytes) else None

    @property
    def _providers(self) -> list[str]:
        return self.get_providers()

    @property
    def _provider_options(self) -> dict[str, dict[str, str]]:
        return self.get_provider_options()

    @property
    def _sess_options(self) -> SessionOptions:
        return self.get_session_options()


def replace_onnxruntime() -> None:
    """Makes every later `import onnxruntime` in this process give Tenon."""
    if present := sys.modules.get("onnxruntime"):
        if getattr(present, "InferenceSession", None) is InferenceSession:
            return
        raise errors.Fail("onnxruntime is imported already; replace it before any library does")
    spec = PathFinder.find_spec("onnxruntime", [str(STAND_IN)])
    assert spec is not None
    assert spec.loader is not None
    sys.modules["onnxruntime"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["onnxruntime"])
    # Libraries that look for a distribution of that name find one there.
    sys.path.append(str(STAND_IN))


def replace_onnxruntime_in_children() -> None:
    """Makes the processes that this one starts get Tenon too, and also Rust's crate `ort`."""
    sys.path.insert(1, str(STAND_IN))  # multiprocessing hands this list on.
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STAND_IN), inherited]))
    os.environ["TENON_STAND_IN"] = str(STAND_IN)
    if C_LIBRARY.exists():
        os.environ["ORT_DYLIB_PATH"] = str(C_LIBRARY)
