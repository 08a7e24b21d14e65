"""Classical machine learning, and text."""

from .spec import case, texts, whole

CASES = [
    case("RegexFullMatch", "20000 texts", texts(20000, 3), pattern=r"w1\d* .*7"),
    case("StringConcat", "20000 texts", texts(20000), texts(20000)),
    case(
        "StringNormalizer",
        "20000 words",
        texts(20000),
        case_change_action="UPPER",
        stopwords=["w1", "w2"],
        locale="C",
    ),
    case("StringSplit", "5000 texts", texts(5000, 8), outputs=2),
    case(
        "TfIdfVectorizer",
        "words",
        whole(200, 200, high=1000),
        mode="TF",
        min_gram_length=1,
        max_gram_length=1,
        max_skip_count=0,
        ngram_counts=[0],
        ngram_indexes=range(1000),
        pool_int64s=range(1000),
    ),
]
