"""The module from which some libraries import ONNX Runtime's classes."""

from tenon import IOBinding, OrtValue
from tenon._stand_in import InferenceSession

Session = InferenceSession
__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
