"""The kinds of tenon.Error. They have the names of ONNX Runtime's exceptions."""

from tenon import _native
from tenon._native import Error


class Fail(Error):
    """A provider has failed, memory has run out, or the run was cancelled."""


class InvalidArgument(Error):
    """An input or an option is wrong."""


class NoSuchFile(Error):
    """A file cannot be read."""


class RuntimeException(Error):
    """Something has failed inside Tenon."""


class InvalidProtobuf(Error):
    """The file or the bytes are not an ONNX model."""


class NotImplemented(Error):
    """The model is valid, but needs something that Tenon lacks."""


class InvalidGraph(Error):
    """The model breaks ONNX's rules."""


_native.error_classes.update(
    {1: Fail, 2: InvalidArgument, 3: NoSuchFile, 6: RuntimeException, 7: InvalidProtobuf}
    | {9: NotImplemented, 10: InvalidGraph}
)
