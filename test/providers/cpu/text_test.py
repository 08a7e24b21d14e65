"""The operators on strings, where ONNX's cases leave off."""

import itertools
import re

import numpy as np
import pytest

import tenon
from harness import build, check, session


def strings(*texts):
    return np.array(texts, object)


def matches(pattern, *texts):
    feeds = {"x": strings(*texts)}
    model = build('y = RegexFullMatch <pattern = ""> (x)', feeds, opset=20)
    model.graph.node[0].attribute[0].s = pattern.encode()
    return session(model).run(None, feeds)[0].tolist()


@pytest.mark.parametrize("pattern", [r"(\w+\s?)+", r"(a|aa|[a ]{2,})*", r"(.*a){12} "])
def test_no_pattern_makes_matching_backtrack(pattern):
    words = "aaaaaaaaa " * 5000
    assert matches(pattern, words, words + ".") == [True, False]


# A text that each pattern matches in RE2, and one that it does not.
PATTERNS = {
    "a|ab": ("ab", "abb"),
    "a+?b*?": ("aabb", "ba"),
    "": ("", "a"),
    "a$": ("a", "a\n"),
    "(?m)a$\n^": ("a\n", "a"),
    "(?m:a$)\nb$\n?(?m)$(?-m)$": ("a\nb", "a\nb\n"),
    ".": ("é", "\n"),
    r"\s": ("\f", "\v"),
    r"[\S]\S": ("\v\v", " \v"),
    r"[^\s]\v": ("\v\v", "a\n"),
    "a{,2}": ("a{,2}", "aa"),
    "(?i)é{2,}": ("éÉé", "é"),
    r"\Qa.\E+": ("a..", "ab"),
    r"[\d-x]+": ("1-x", "a"),
    "[:a:]+[]b][[:upper:]]": (":a]B", "abb"),
    r"[+--]\x41+\x{3bb}+\101+": (",AAλλAA", ".AλA"),
    r"\p{Greek}+\P{Lu}\pN": ("λψa1", "\u0342a1"),
    r"(?P<first>a)(?<second>b)\b+^*": ("ab", "a"),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_mean_what_they_do_in_re2(pattern):
    assert matches(pattern, *PATTERNS[pattern]) == [True, False]


@pytest.mark.parametrize("pattern", ["[a-z", "(a", "a)", "*", "a\\", r"(a)\1", r"\p{Nothing}"])
def test_an_invalid_pattern_is_refused(pattern):
    with pytest.raises(tenon.Error, match="is invalid"):
        matches(pattern, "a")


@pytest.mark.parametrize(
    ("attributes", "pieces"),
    [
        ("", ["a", "b", "c"]),
        ("<maxsplit = 0>", ["a b  c"]),
        ("<maxsplit = 1>", ["a", "b  c"]),
        ('<maxsplit = 1, delimiter = " ">', ["", "a b  c  "]),
    ],
)
def test_only_a_split_at_white_space_trims_the_ends(attributes, pieces):
    feeds = {"x": strings(" a b  c  ")}
    model = build(f"y, n = StringSplit {attributes} (x)", feeds, outputs="yn", opset=20)
    check(model, feeds, [strings(pieces), np.int64([len(pieces)])])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cast_writes_an_exponent_only_for_very_large_and_very_small_numbers(dtype):
    texts = ["100000", "-30000000", "0.0001", "0.002", "2.5", "-0", "1e+08", "1.5e-05", "INF"]
    feeds = {"x": np.array(list(map(float, texts)), dtype)}
    check(build("y = Cast <to = 8> (x)", feeds), feeds, [strings(*texts)])


@pytest.mark.parametrize(
    ("mode", "columns", "expected"),
    [
        ("TF", [2, 0, 1], [1, 1, 2]),
        ("IDF", [2, 0, 1], [3, 7, 0.5]),
        ("TFIDF", [2, 0, 1], [3, 7, 1]),
        ("TFIDF", [4, 0, 1], [3, 7, 0, 0, 1]),
        ("TFIDF", [0, 0, 1], [4, 7]),
    ],
)
def test_tf_idf_weights_belong_to_the_n_grams_and_not_to_the_columns(mode, columns, expected):
    feeds = {"x": np.int64([4, 4, 9])}
    node = f"""y = TfIdfVectorizer <min_gram_length = 1, max_gram_length = 2, max_skip_count = 0,
        mode = "{mode}", ngram_counts = [0, 2], ngram_indexes = {columns},
        pool_int64s = [4, 9, 4, 9], weights = [0.5, 3.0, 7.0]> (x)"""
    check(build(node, feeds), feeds, [np.float32(expected)])


def random_pattern(random, depth):
    choice = random.integers(4) if depth > 0 else 0
    if choice == 0:
        return random.choice(["a", "b", "[ab]", ".", "[^a]", r"\w", "B", ""])
    parts = random_pattern(random, depth - 1), random_pattern(random, depth - 1)
    repetition = random.choice(["*", "+", "?", "{2}", "{0}", "{1,}", "{0,2}", "*?"])
    return ["".join(parts), "(?:{}|{})".format(*parts), f"({parts[0]}){repetition}"][choice - 1]


@pytest.mark.parametrize("form", ["{}", "(?i){}", "^{}$"])
def test_the_table_for_ascii_agrees_with_python(form):
    random = np.random.default_rng(0)
    texts = ["".join(x) for size in range(5) for x in itertools.product("ab\n", repeat=size)]
    for _ in range(100):
        pattern = form.format(random_pattern(random, 4))
        assert matches(pattern, *texts) == [bool(re.fullmatch(pattern, x)) for x in texts], pattern


def test_a_pattern_with_too_many_states_still_matches():
    assert matches("[ab]*a[ab]{12}", "ba" + "b" * 12, "a" + "b" * 13) == [True, False]
