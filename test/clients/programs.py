"""Uses one library as its manual shows, and saves its results. Usage: programs.py NAME FILE

Nothing here knows of Tenon.
"""

import functools
import multiprocessing
import os
import pickle
import re
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

MODELS = Path(os.environ["TENON_MODELS"])
SENTENCES = ["A short one.", "A longer sentence, to be padded to."]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def engines():
    """The names of the loaded libraries that can run a model."""
    maps = Path("/proc/self/maps").read_text()
    paths = set(
        re.findall(r"/\S*/(?:libonnxruntime\.so|onnxruntime_pybind11|libtenon\.so)\S*", maps)
    )
    return {"tenon" if "/site-packages/tenon/" in path else "onnxruntime" for path in paths}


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

    model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = PiperVoice.load(model, config).synthesize(text, steady)
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def piper():
    audio = speak("The joint holds without glue.")
    return [len(audio)], audio


def at_16_khz(speech, rate=22050):
    times = np.arange(0, len(speech), rate / 16000)
    return np.float32(np.pad(np.interp(times, np.arange(len(speech)), speech), 16000))


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    audio = torch.from_numpy(at_16_khz(speak("Good morning. It is a fine day.")))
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
        vectors = np.array(list(model.embed(SENTENCES)))
    return [vectors.shape], vectors


def optimum_features(*, binds):
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    folder = MODELS / "optimum-minilm"
    model = ORTModelForFeatureExtraction.from_pretrained(folder, use_io_binding=binds)
    batch = AutoTokenizer.from_pretrained(folder)(SENTENCES, padding=True, return_tensors="pt")
    states = model(**batch).last_hidden_state.numpy()
    return [states.shape], states


def generate(model, **inputs):
    result = model.generate(
        **inputs,
        max_new_tokens=12,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return result.sequences.tolist(), [step.numpy() for step in result.logits]


def optimum_causal(*, binds):
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    folder = MODELS / "optimum-smollm"
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    prompts = tokenizer(
        ["A joiner needs", "The capital of France is"], padding=True, return_tensors="pt"
    )
    return generate(ORTModelForCausalLM.from_pretrained(folder, use_io_binding=binds), **prompts)


def optimum_seq2seq(*, binds):
    from optimum.onnxruntime import ORTModelForSeq2SeqLM
    from transformers import AutoTokenizer

    folder = MODELS / "optimum-t5"
    texts = [f"translate English to German: {sentence}" for sentence in SENTENCES]
    prompts = AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    return generate(ORTModelForSeq2SeqLM.from_pretrained(folder, use_io_binding=binds), **prompts)


def optimum_speech(*, binds):
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    folder = MODELS / "optimum-whisper"
    processor = AutoProcessor.from_pretrained(folder)
    audio = at_16_khz(speak("The joint holds without glue."))
    features = processor(audio, sampling_rate=16000, return_tensors="pt").input_features
    model = ORTModelForSpeechSeq2Seq.from_pretrained(folder, use_io_binding=binds)
    tokens = model.generate(features, language="en", max_new_tokens=12)
    states = model.encoder(features, None).last_hidden_state.numpy()
    return processor.batch_decode(tokens, skip_special_tokens=True), states


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    vectors = SentenceTransformer(str(MODELS / "optimum-minilm"), backend="onnx").encode(SENTENCES)
    return [vectors.shape], vectors


def onnx_asr():
    from onnx_asr.preprocessors.preprocessor import OnnxPreprocessor
    from onnx_asr.preprocessors.resampler import Resampler

    # The noise keeps the logarithms of silent bands from magnifying rounding errors.
    speech = speak("The joint holds without glue.")
    speech += np.random.default_rng(0).normal(0, 0.01, len(speech))
    lengths = np.array([len(speech), len(speech) // 2])
    audio, lengths = Resampler(16000, {})(np.stack([speech, speech]), lengths, 22050)
    names = ["gigaam_v2", "gigaam_v3", "kaldi", "nemo80", "nemo128", "wespeaker", "whisper80"]
    results = [OnnxPreprocessor(name, {})(audio, lengths) for name in names]
    numbers = [features.ravel() / abs(features).max() for features, _ in results]
    return [counts.tolist() for _, counts in results], np.concatenate(numbers)


def nudenet():
    from nudenet import NudeDetector
    from skimage import data

    found = NudeDetector().detect(np.ascontiguousarray(data.astronaut()[:, :, ::-1]))
    return [(x["class"], x["box"]) for x in found], [x["score"] for x in found]


def insightface():
    """Its own models are not on a hub, so a network with a recognizer's interface stands in."""
    import torch
    import torchvision
    from insightface.model_zoo import get_model
    from skimage import data

    torch.manual_seed(0)
    network, faces = torchvision.models.resnet18(num_classes=512).eval(), torch.ones(1, 3, 112, 112)
    torch.onnx.export(network, faces, "recognizer.onnx", dynamo=False)
    model = pickle.loads(pickle.dumps(get_model(os.path.abspath("recognizer.onnx"))))
    model.prepare(ctx_id=-1)
    names = [model.taskname, type(model.session).__name__, model.session.get_providers()]
    return names, model.get_feat(data.astronaut()[:256, 100:356])


def quantize_and_run():
    import onnxruntime
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    digits = Path(__file__).parents[2] / "examples/digits/digits.onnx"
    pixels = np.zeros((2, 8, 8), np.float32)
    pixels[0, :, 3:5] = pixels[1, 1:7, [1, 6]] = pixels[1, [0, 7], 2:6] = 16

    class Reader(CalibrationDataReader):
        get_next = functools.partial(next, iter([{"pixels": pixels}]), None)

    # Softmax stays in floats, because ONNX Runtime's quantized one is an approximation.
    products = ["Conv", "Gemm", "MatMul"]
    quantize_static(
        shutil.copy(digits, "."), "quantized.onnx", Reader(), op_types_to_quantize=products
    )
    (scores,) = onnxruntime.InferenceSession("quantized.onnx").run(None, {"pixels": pixels})
    return engines(), scores


def spawned_worker():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        in_worker, scores = pool.submit(quantize_and_run).result()
    assert in_worker == quantize_and_run()[0]
    return scores.argmax(axis=1).tolist(), scores


def sherpa_voice():
    """Writes Piper's voice with the metadata and the list of tokens that sherpa-onnx wants."""
    import json

    import onnx

    path, config = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    model = onnx.load(path)
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us"}
    facts |= {"has_espeak": "1", "n_speakers": "1", "sample_rate": "22050"}
    onnx.helper.set_model_props(model, facts)
    onnx.save(model, "voice.onnx")
    tokens = json.loads(Path(config).read_text())["phoneme_id_map"]
    Path("tokens.txt").write_text("".join(f"{text} {ids[0]}\n" for text, ids in tokens.items()))
    return {"model": "voice.onnx", "tokens": "tokens.txt"}


def sherpa_onnx():
    import sherpa_onnx as sherpa

    voice = sherpa.OfflineTtsVitsModelConfig(**sherpa_voice(), noise_scale=0, noise_scale_w=0)
    speaker = sherpa.OfflineTts(sherpa.OfflineTtsConfig(sherpa.OfflineTtsModelConfig(vits=voice)))
    request = sherpa.GenerationConfig()
    phonemes = "\u0261\u02c8\u028ad m\u02c8\u0254\u02d0\u0279n\u026a\u014b."  # Good morning.
    request.phoneme_codepoints = [[ord(symbol) for symbol in phonemes]]
    speech = np.array(speaker.generate("Good morning.", request).samples)
    config = sherpa.VadModelConfig()
    config.silero_vad.model = str(MODELS / "silero/model.onnx")
    detector, audio = sherpa.VoiceActivityDetector(config), at_16_khz(speech)
    for start in range(0, len(audio), 512):
        detector.accept_waveform(audio[start : start + 512])
    return [len(speech), detector.front.start, len(detector.front.samples)], speech


def genai():
    import onnxruntime_genai as og

    model = og.Model(str(MODELS / "smollm-q4"))
    tokenizer, parameters = og.Tokenizer(model), og.GeneratorParams(model)
    parameters.set_search_options(do_sample=False, max_length=64)
    generator = og.Generator(model, parameters)
    # After this prompt no two tokens are nearly tied, so rounding cannot change the text.
    generator.append_tokens(tokenizer.encode("One, two, three, four, five, six,"))
    for _ in range(12):
        generator.generate_next_token()
    tokens = generator.get_sequence(0)
    return tokenizer.decode(tokens), tokens


def embroider():
    import importlib.util

    capi = Path(importlib.util.find_spec("onnxruntime").origin).with_name("capi")
    os.environ.setdefault("ORT_DYLIB_PATH", str(next(capi.glob("libonnxruntime.so*"))))
    from embroider import JinaV5

    folder = MODELS / "optimum-minilm"
    model = JinaV5.open_files(str(folder / "model.onnx"), str(folder / "tokenizer.json"), 256)
    vectors = np.array([model.encode(sentence) for sentence in SENTENCES])
    return [vectors.shape], vectors


def extensions():
    import onnxruntime
    from onnxruntime_extensions import gen_processing_models, get_library_path
    from transformers import AutoTokenizer

    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2", use_fast=False)
    encoder, decoder = (
        onnxruntime.InferenceSession(model.SerializeToString(), options)
        for model in gen_processing_models(tokenizer, pre_kwargs={}, post_kwargs={})
    )
    ids = encoder.run(None, {"input_text": np.array([*SENTENCES, "Größe: 3 €"])})[0]
    results = decoder.run(None, {"ids": ids[1]})[0].tolist()
    assert results == SENTENCES[1:]
    return [results, ids.tolist()], ids


if __name__ == "__main__":
    name, _, variant = sys.argv[1].partition("-")
    exact, numbers = globals()[name](**({"binds": variant == "bound"} if variant else {}))
    Path(sys.argv[2]).write_bytes(pickle.dumps((engines(), exact, np.array(numbers))))
