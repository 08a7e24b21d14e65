import pytest

from harness import command


@pytest.fixture(scope="session")
def reduced(tmp_path_factory):
    """The folder of a reduced build for resnet18."""
    from ports.target import MODELS, PORT

    folder = tmp_path_factory.mktemp("reduced")
    model, inputs = MODELS / "resnet18/model.onnx", MODELS / "resnet18/inputs.npz"
    command("reduce", "config", model, "-o", folder / "ops.config")
    options = "-o", folder, "--toolchain", PORT, "--check", model, "-i", inputs
    assert "the outputs match" in command("reduce", "build", folder / "ops.config", *options).stdout
    return folder
