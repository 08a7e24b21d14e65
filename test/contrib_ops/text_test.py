"""Tokenizer and MurmurHash3, which scikit-learn's vectorizers are converted to."""

import numpy as np
import pytest

from contrib import refused, run
from harness import build, check


def texts(*rows):
    return np.array(rows, object)


def tokenizer(attributes, mark=0, least=1):
    return f'Tokenizer <{attributes}, mark = {mark}, mincharnum = {least}, pad_value = "#"> (x)'


CUTS = {
    "matches": (
        tokenizer('tokenexp = "[a-z0-9]+"'),
        ["saw, and 2 é", ""],
        [["saw", "and", "2"], [*"###"]],
    ),
    "the longest match": (tokenizer('tokenexp = "a|ab"'), ["aab"], [["a", "ab"]]),
    "an anchor sees the whole text": (tokenizer('tokenexp = "^."'), ["ab"], [["a"]]),
    "empty matches": (tokenizer('tokenexp = "b*"'), ["ébbéb"], [["bb", "b"]]),
    "short matches": (tokenizer('tokenexp = "[^ ]+"', least=2), ["é éé a"], [["éé"]]),
    "separators": (tokenizer('separators = [";", " +"]'), [";a  b;;c", "d"], [[*"abc"], [*"d##"]]),
    "short pieces": (tokenizer('separators = [" "]', least=2), ["€ ab c"], [["ab"]]),
    "characters": (tokenizer('separators = [""]'), ["a€", "é"], [[*"a€"], [*"é#"]]),
    "a dot takes a line break too": (tokenizer('tokenexp = "."'), ["a\n"], [[*"a\n"]]),
    "marks": (tokenizer('tokenexp = "a"', mark=1), [["a", "b"]], [[[*"\2a\3"], [*"\2\3#"]]]),
    "no marks without tokens": (tokenizer('tokenexp = "a"', mark=1), ["b"], [[]]),
}


@pytest.mark.parametrize("case", CUTS)
def test_tokenizer(case):
    node, given, expected = CUTS[case]
    run(node, {"x": texts(*given)}, [texts(*expected)])


@pytest.mark.parametrize(("given", "expected"), [((0,), (0,)), ((2, 0), (2, 0)), ((0, 2), (0, 0))])
def test_an_input_without_texts_gains_no_axis(given, expected):
    run(tokenizer('tokenexp = "a"'), {"x": np.empty(given, object)}, [np.empty(expected, object)])


MISFITS = {
    "is invalid": tokenizer('tokenexp = "("'),
    "expected separators or tokenexp": tokenizer('tokenexp = ""'),
    "mincharnum is 0": tokenizer('tokenexp = "a"', least=0),
    "single characters": tokenizer('separators = [""]', least=2),
}


@pytest.mark.parametrize("message", MISFITS)
def test_a_tokenizer_without_a_meaning_is_refused(message):
    refused(MISFITS[message], {"x": texts("a")}, message)


def test_counting_words_as_scikit_learn_is_converted():
    nodes = f"""
        x = StringNormalizer <case_change_action = "LOWER"> (text)
        tokens = com.microsoft.{tokenizer('tokenexp = "[a-z]+"')}
        y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2,
            max_skip_count = 0, ngram_counts = [0, 2], ngram_indexes = [0, 1, 2],
            pool_strings = ["saw", "the", "the", "saw"]> (tokens)"""
    feeds = {"text": texts("The saw, the plane", "glue", "")}
    check(build(nodes, feeds, free=True), feeds, [[[1, 2, 1], [0, 0, 0], [0, 0, 0]]])


# The function's published test vectors, and two for wider numbers.
HASHES = [
    (texts(""), 1, [0x514E28B7]),
    (
        texts("a", "ab", "abc", "abcd", "Hello, world!"),
        0x9747B28C,
        [0x7FA09EA6, 0x74875592, 0xC84A62DD, 0xF0478627, 0x24884CBA],
    ),
    (np.int32([0, -1]), 0, [0x2362F9DE, 0x76293B50]),
    (np.int64([3, -1]), -5, [1161894155, 276424343]),
    (np.float64([3]), -5, [126288079]),
]


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(("keys", "seed", "hashes"), HASHES)
def test_murmur_hash(keys, seed, hashes, positive):
    expected = np.uint32(hashes).view(np.uint32 if positive else np.int32)
    run(f"MurmurHash3 <seed = {seed}, positive = {positive}> (x)", {"x": keys}, [expected])
