"""Uses one library as its manual shows, and saves its results. Usage: programs.py NAME FILE

Nothing here knows of Tenon.
"""

import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download


def magika():
    from magika import Magika

    samples = [
        Path(__file__).read_bytes(),
        b'{"a": [1, 2, 3], "b": null}' * 9,
        b"<html><p>x</p>" * 9,
    ]
    results = [Magika().identify_bytes(sample) for sample in samples]
    return [str(r.output.label) for r in results], [r.score for r in results]


def rapidocr():
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (640, 200), "white")
    font = ImageFont.load_default(40)
    ImageDraw.Draw(page).multiline_text((30, 30), "Mortise and tenon\nInvoice 2047", "black", font)
    result = RapidOCR()(np.array(page))
    return [result.txts, result.boxes.tolist()], result.scores


def speak(text):
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = PiperVoice.load(model, config).synthesize(text, steady)
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def piper():
    audio = speak("The joint holds without glue.")
    return [len(audio)], audio


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    speech = speak("Good morning. It is a fine day.")
    at_16_khz = np.interp(np.arange(0, len(speech), 22050 / 16000), np.arange(len(speech)), speech)
    audio = torch.from_numpy(np.float32(np.pad(at_16_khz, 16000)))
    model = load_silero_vad(onnx=True)
    return get_speech_timestamps(audio, model), model.audio_forward(audio, 16000).numpy()


def fastembed():
    from fastembed import TextEmbedding

    name = "sentence-transformers/all-MiniLM-L6-v2"
    files = ["config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"]
    with tempfile.TemporaryDirectory() as folder:
        for file in [*files, "onnx/model.onnx"]:
            shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), folder)
        model = TextEmbedding(name, specific_model_path=folder)
        vectors = np.array(
            list(model.embed(["A short one.", "A longer sentence, to be padded to."]))
        )
    return [vectors.shape], vectors


if __name__ == "__main__":
    exact, numbers = globals()[sys.argv[1]]()
    Path(sys.argv[2]).write_bytes(pickle.dumps((onnxruntime.__name__, exact, np.array(numbers))))
