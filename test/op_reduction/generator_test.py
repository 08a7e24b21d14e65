"""From configs to trimmed tables, without compiling them."""

import re
import subprocess
from dataclasses import dataclass

import onnx
import pytest

from harness import BUILD, ROOT, command
from samples import FLOAT, INT64

T = onnx.TensorProto
ALWAYS_KEPT = "DropViewOfSameShape"  # This rewrite removes Identity, which every build has.
CHAIN = "Lowered.ElementwiseChain"


@dataclass
class Kept:
    rules: set
    kernels: set
    rewrites: set
    types: dict  # Of the kept operators that lost some: the data's and the second, or None for all.
    notes: list


@pytest.fixture
def trim(tmp_path):
    def names(pattern, *tables):
        text = "".join((tmp_path / "kept" / table).read_text() for table in tables)
        return {name.replace(", ", ".") for name in re.findall(pattern, text, re.MULTILINE)}

    def type_set(literal):
        bits = re.search(r"\d+", literal)
        return bits and {number for number in range(64) if int(bits[0]) >> number & 1}

    def run(*texts):
        paths = [tmp_path / f"{i}.config" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        generator = [BUILD / "bin/tenon-trim", ROOT, tmp_path / "kept", *paths]
        result = subprocess.run(generator, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        entry = r"^(?:OPERATOR|KERNEL)\((?:Onnx, )?((?:\w+, )??\w+), \d"
        rules = names(entry, "core/schema/operators.def", "contrib_ops/operators.def")
        omissions = (tmp_path / "kept/omissions.def").read_text()
        types = re.findall(r"\{(\S+), (\S+)\},\n", omissions.partition("kKeptTypes")[2])
        return Kept(
            rules - {"Identity"},
            names(entry, "providers/cpu/kernels.def", "contrib_ops/cpu/kernels.def"),
            names(r"^REWRITE\(\w+, (\w+),", "core/compiler/rewrites/rewrites.def") - {ALWAYS_KEPT},
            {
                op: tuple(map(type_set, types[int(place)]))
                for place, op in re.findall(r"(\d+)\},  // (\w+)", omissions)
                if op in rules and types[int(place)] != ("kEveryType", "kEveryType")
            },
            result.stdout.replace(f"{tmp_path}/", "").splitlines(),
        )

    return run


def test_only_what_is_listed_stays(trim):
    kept = trim("ai.onnx;17;Add\n")
    assert kept == Kept({"Add", CHAIN}, {"Add", CHAIN}, {"ChainElementwise"}, {}, [])


CLEAN = f"ai.onnx;13,17;Relu{FLOAT},Gather\nai.onnx;13;Neg\n"
UNTIDY = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.strip(),
    "spaces": f" ai.onnx ;\t13 , 17 ; Relu {FLOAT} , Gather \n\n  \nai.onnx;13;Neg\t\n",
    "comments": f"# one; two\nai.onnx;13,17;Relu{FLOAT},Gather # {{three\nai.onnx;13;Neg#four",
    "last separators": f"ai.onnx;13,17,;Relu{FLOAT},Gather,\nai.onnx;13;Neg;\n",
    "joined files": f"\ufeffai.onnx;13,17;Relu{FLOAT},Gather\n\ufeffai.onnx;13;Neg\n",
    "other type name": CLEAN.replace("float", "float32"),
    "repeated": CLEAN + CLEAN,
    "constant": CLEAN + "ai.onnx;13;Constant",
}


@pytest.mark.parametrize("case", UNTIDY)
def test_an_untidy_config_reads_like_a_clean_one(trim, case):
    ops = {"Relu", "Gather", "Neg", CHAIN}
    types = {"Relu": ({T.FLOAT}, None)}
    assert trim(UNTIDY[case]) == Kept(ops, ops, {"ChainElementwise"}, types, [])


TYPES = {
    "repeated lines": ([f"ai.onnx;13;Abs{FLOAT}\nai.onnx;6;Abs{INT64}"], {T.FLOAT, T.INT64}),
    "two files": ([f"ai.onnx;13;Abs{FLOAT}", f"ai.onnx;13;Abs{INT64}"], {T.FLOAT, T.INT64}),
    "no object is all types": ([f"ai.onnx;13;Abs{FLOAT},Abs"], None),
    "by the output": (['ai.onnx;13;Abs{"outputs": {"0": ["double"]}}'], {T.DOUBLE}),
    "global": (["ai.onnx;13;Abs\n!globally_allowed_types;double, bool"], {T.DOUBLE, T.BOOL}),
    "with the wider type": (
        ['ai.onnx;13;Abs{"inputs": {"0": ["MLFloat16"]}}'],
        {T.FLOAT16, T.FLOAT},
    ),
    "global in another file": (
        ["!globally_allowed_types;double\nai.onnx;13;Abs", f"ai.onnx;13;Abs{FLOAT}"],
        {T.FLOAT, T.DOUBLE},
    ),
}


@pytest.mark.parametrize("case", TYPES)
def test_types(trim, case):
    texts, expected = TYPES[case]
    assert trim(*texts).types.get("Abs", [None])[0] == expected


def test_each_operand_has_its_role(trim):
    kept = trim(
        'ai.onnx;13;Gather{"inputs": {"1": ["int32_t"]}},Where{"inputs": {"1": ["float"]}},'
        'Cast{"inputs": {"0": ["bool"]}, "outputs": {"0": ["int4"]}},Add' + FLOAT
    )
    assert kept.types == {
        "Where": ({T.FLOAT}, None),
        "Cast": ({T.BOOL}, {T.INT4}),
        "Add": ({T.FLOAT, T.INT32, T.INT64}, None),
    }


def test_no_entries_mean_nothing_or_everything(trim):
    everything = "!no_ops_specified_means_all_ops_are_required\n"
    assert trim("# nothing\n") == Kept(
        set(), set(), set(), {}, ["0.config: the file lists no operator"]
    )
    assert trim(everything + "ai.onnx;13;Abs").kernels == {"Abs", CHAIN}
    kept = trim(everything)
    tables = [ROOT / "providers/cpu/kernels.def", ROOT / "contrib_ops/cpu/kernels.def"]
    assert len(kept.kernels) == sum(table.read_text().count("\nKERNEL(") for table in tables)
    rewrites = (ROOT / "core/compiler/rewrites/rewrites.def").read_text()
    assert len(kept.rewrites | {ALWAYS_KEPT}) == rewrites.count("\nREWRITE(")


@pytest.mark.parametrize(
    ("listed", "added", "rewrites"),
    [
        ("Gather", "", ""),
        ("Sigmoid,Mul", f"Swish {CHAIN}", "FuseSwish ChainElementwise"),
        (
            "Softmax,MatMul",
            "Tenon.FusedAttention Lowered.MatMul Lowered.MatMuls",
            "FuseAttention LowerMatMul MergeProducts",
        ),
        (
            "Conv",
            "Lowered.Conv Lowered.ConvChain Transpose",
            "LowerConv WindowToChannelsLast MergeTransposes DropTransposeInPlace ChainConvolutions",
        ),
    ],
)
def test_rewrites_that_can_fire_stay_with_what_they_make(trim, listed, added, rewrites):
    kept = trim(f"ai.onnx;13;{listed}")
    assert kept.kernels == kept.rules == {*listed.split(","), *added.split()}
    assert kept.rewrites == set(rewrites.split())


def test_packed_weights_are_lowered_only_if_the_config_has_their_operator(trim):
    lowerings = {"LowerPackedMatMul", "LowerPackedGather"}
    assert lowerings <= trim("ai.onnx;29;DequantizePacked,Gather,MatMul").rewrites
    kept = trim("ai.onnx;29;DequantizeLinear,Gather,MatMul")
    assert not lowerings & kept.rewrites
    assert not {"DequantizePacked", "Unpack"} & kept.kernels


@pytest.mark.parametrize("config", ["ai.onnx;29;Gemm", "com.microsoft;1;FusedGemm"])
def test_a_composite_keeps_the_older_form_that_it_is_made_of(trim, config):
    assert {"Gemm", "Lowered.MatMul"} <= trim(config).kernels


def test_a_config_from_onnx_runtimes_optimizer(trim):
    kept = trim(
        "ai.onnx;1;LayerNormalization,MemcpyToHost\n"
        "com.microsoft;1;FusedConv,BeamSearch\n"
        "com.microsoft.nchwc;1;ReorderInput\n"
        'ai.onnx;9;OneHot{"custom": [["int64_t", "float", "int64_t"]]}\n'
        'com.example;1;Mine{"inputs": {"3": ["float"]}}\n'
    )
    assert {"Lowered.Conv", "Relu", "ReduceMean", "LayerNormalization"} <= kept.kernels
    assert re.match("0.config:1: ai.onnx LayerNormalization .* stand in: .*Sqrt", kept.notes[0])
    assert re.match("0.config:1: ai.onnx MemcpyToHost .* nothing is needed", kept.notes[1])
    assert re.match("0.config:2: com.microsoft BeamSearch is not in Tenon", kept.notes[3])
    assert re.match("0.config:5: com.example Mine is not in Tenon", kept.notes[-1])


def test_every_name_of_onnx_and_every_original_is_known(trim):
    schemas = onnx.defs.get_all_schemas_with_history()
    kept = trim("".join(f"{s.domain or 'ai.onnx'};{s.since_version};{s.name}\n" for s in schemas))
    assert "Conv" in kept.kernels
    stand_ins = (ROOT / "op_reduction/stand_ins.def").read_text()
    originals = " ".join(re.findall(r'"([\w ]*)"\},$', stand_ins, re.MULTILINE)).split()
    assert originals
    assert set(originals) <= {schema.name for schema in schemas}


def test_unchanged_tables_are_not_touched(trim, tmp_path):
    def times():
        return {str(path): path.stat().st_mtime_ns for path in tmp_path.glob("kept/**/*.def")}

    trim("ai.onnx;13;Abs")
    before = times()
    trim("ai.onnx;14;Abs" + FLOAT)
    assert sorted(path for path, _ in times().items() - before.items()) == [
        str(tmp_path / "kept" / name) for name in ["narrowed_types.def", "omissions.def"]
    ]


GLOBAL = "!globally_allowed_types;float"
MISTAKES = {
    "ai.onnx;13;Add,Relo": 'no operator "Relo"; the nearest name is Relu',
    "ai.onnx;13;matmul": "the nearest name is MatMul",
    "com.microsoft;1;BiasGelo": "the nearest name is BiasGelu",
    "ai.onx;13;Add": 'no domain "ai.onx"; the nearest name is ai.onnx',
    "onnx;13;Add": "the nearest name is ai.onnx",
    ";13;Add": "the domain is missing",
    "ai.onnx;Add": "expected DOMAIN;OPSETS;OPERATORS",
    "ai.onnx;;Add": "the opset is missing",
    "ai.onnx;1.5;Add": 'the opset "1.5" is not a number',
    "ai.onnx;99999999999;Add": "is not a number from 1 to 9999",
    "ai.onnx;13;": "names no operator",
    "ai.onnx;13;Add Mul": "commas separate operators",
    "ai.onnx;13;Add;Mul": "commas separate operators",
    f"ai.onnx;13;{FLOAT}": "the types have no operator",
    f"ai.onnx;13;Add{FLOAT}Mul": "expected a comma after the types of Add",
    'ai.onnx;13;Add{"inputs": {"0": ["float"]}': "a } is missing",
    "ai.onnx;13;Add{'inputs': {}}": "is not valid JSON",
    'ai.onnx;13;Add{"input": {}}': 'expected "inputs" or "outputs"',
    'ai.onnx;13;Add{"inputs": ["float"]}': '"inputs" should look like',
    'ai.onnx;13;Add{"inputs": {"0": "float"}}': "expected a list of types",
    'ai.onnx;13;Add{"inputs": {"a": ["float"]}}': '"a" is not the index of an operand',
    'ai.onnx;13;Add{"inputs": {"2": ["float"]}}': "the types of Add: it has no input 2",
    'ai.onnx;13;Add{"inputs": {"0": ["flaot"]}}': 'no type "flaot"; the nearest name is float',
    "!globally_allowed_types;": "lists no type",
    "!globally_alowed_types;float": "there is no option",
    f"{GLOBAL}\n{GLOBAL}": "is given twice",
    f"{GLOBAL}\nai.onnx;13;Add{FLOAT}": "cannot be in one file",
    f"ai.onnx;13;Add{FLOAT}\n{GLOBAL}": "cannot be in one file",
}


def refusal(contents, folder):
    (folder / "ops.config").write_bytes(contents)
    error = command("reduce", "build", "ops.config", "-o", "out", status=1, cwd=folder).stderr
    assert not (folder / "out").exists()
    return error


@pytest.mark.parametrize("text", MISTAKES)
def test_a_mistake_is_named_with_its_line(text, tmp_path):
    error = refusal(f"# first\r\n\r\n{text}\r\n".encode(), tmp_path)
    assert error.startswith(f"tenon: ops.config:{len(text.splitlines()) + 2}: ")
    assert MISTAKES[text] in error


def test_other_files_are_refused(tmp_path):
    assert "UTF-16" in refusal(CLEAN.encode("utf-16"), tmp_path)
    assert "limit of 1 MB" in refusal(CLEAN.encode() * 50_000, tmp_path)
    for name, cause in [("absent", "No such file"), (".", "Is a directory")]:
        assert cause in command("reduce", "build", name, "-o", "out", status=1, cwd=tmp_path).stderr
