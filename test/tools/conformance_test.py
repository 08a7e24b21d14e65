"""The conformance kit: what it catches, what it reports, and its generators."""

import json
import re

import pytest

from harness import BUILD, ISAS, NEWEST_ONNX, PLAIN, ROOT, command, plugin, run

FAULTY = plugin("faulty")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong", r'the output "y\d+" has .* but should have'),
        ("overrun", r'overrun: a kernel wrote up to 4 bytes past the end of the output "y\d+"'),
        ("underrun", "wrote before the start of the output"),
        ("input", r'a kernel changed the input "x\d+"'),
        ("unwritten", r"has 8\.\d+e\+37 at element"),
        ("in_place", "in a second run, which may work in place"),
        ("throw", "thrown across the boundary"),
        ("crash", "it crashed: Segmentation fault"),
        ("exit", "it exited the process"),
    ],
)
def test_a_planted_fault_is_caught_and_its_case_saved(fault, message):
    provider = f"{FAULTY}:fault={fault}"
    report = command("verify", "-p", provider, status=1).stdout
    assert re.search(r"FAIL Relu_float32_\d+: .*" + message, report)
    saved = re.search(r"saved as (failed_cases/Relu_\w+)", report)[1]
    assert re.search(message, command("verify", saved, "-p", provider, status=1).stdout)
    assert command("verify", saved, "-p", FAULTY).stdout.endswith("1 passed, 0 failed, 0 skipped\n")


def test_a_sound_provider_passes_and_leaves_nothing(folder):
    assert " 0 failed, 0 skipped" in command("verify", "-p", FAULTY).stdout
    assert list(folder.iterdir()) == []


def test_cases_are_chosen_by_name():
    only = ["--only", "Relu_*_2", "--only", "*_float32_1[12]"]
    report = json.loads(command("verify", "-p", FAULTY, *only, "--json").stdout)
    names = [case["case"] for case in report["cases"] if case["case"].startswith("Relu")]
    assert names == [f"Relu_float32_{number}" for number in (2, 11, 12)]
    error = command("verify", "-p", FAULTY, "--only", "Conv*", status=1).stderr
    assert "--only matches no case" in error


def test_a_provider_that_cannot_start_is_one_error(folder):
    result = command("verify", "-p", f"{FAULTY}:fault=create", status=1)
    assert (result.stdout, result.stderr) == (
        "",
        'tenon: provider "faulty": no chip is plugged in\n',
    )
    assert "does not export" in command("verify", "-p", BUILD / "lib/libtenon.so", status=1).stderr


def test_the_caller_sets_the_tolerance():
    command("verify", "-p", f"{FAULTY}:fault=wrong", "--atol", 0.05)


def test_quantized_groups_are_generated():
    report = json.loads(command("verify", "-p", plugin("integer"), "--json").stdout)
    assert report["ran"] == report["passed"] >= 10
    command("verify", "-p", plugin("integer"), "--steps", 0, status=1)


def test_the_seed_decides_the_cases(folder):
    def models(seed, name):
        command("verify", "-p", FAULTY, "--cases", 4, "--seed", seed, "--save-all", "-o", name)
        return [path.read_bytes() for path in sorted((folder / name).rglob("*.pb"))]

    assert models(1, "a") == models(1, "b") != models(2, "c")


def test_folders_count_what_really_ran(folder):
    command("verify", "-p", FAULTY, "--cases", 2, "--save-all", "-o", "cases")
    report = command("verify", "cases", "-p", PLAIN, status=1).stdout
    assert (
        report == "0 of 8 cases ran on plain, which is a failure\n8 passed, 0 failed, 0 skipped\n"
    )
    command("verify", "-p", PLAIN, "--cases", 1, "--save-all", "-o", "cases/more")
    report = command("verify", "cases", "-p", PLAIN).stdout
    assert report == "4 of 12 cases ran on plain\n12 passed, 0 failed, 0 skipped\n"
    report = command("verify", "cases", "-p", PLAIN, "--no-fallback").stdout
    assert report.endswith("4 of 12 cases ran on plain\n4 passed, 0 failed, 8 skipped\n")


def test_every_operator_that_a_provider_can_be_offered_has_a_generator_or_a_reason():
    def entries(path):
        lines = (ROOT / path).read_text().splitlines()
        offered = [
            line for line in lines if not re.search(r'^HOSTED|^COMPOSITE|", kMeasure, ', line)
        ]
        return set(re.findall(r"^[A-Z]+\((\w+, \w+),", "\n".join(offered), re.MULTILINE))

    rules = entries("core/schema/operators.def") | entries("contrib_ops/operators.def")
    omitted = entries("tools/conformance/omitted.def")
    assert entries("tools/conformance/generators.def") == rules - omitted


def test_fixed_shapes_suit_a_chip():
    chip = "-p", BUILD / "examples/libtenon_npu.so", "--cases", 12, "--elements", 2000
    free = command("verify", *chip).stdout
    assert "add --fixed-shapes" in free
    report = json.loads(command("verify", *chip, "--fixed-shapes", "--json").stdout)
    assert report["ran"] == report["passed"] > int(re.search(r"(\d+) of \d+ cases ran", free)[1])


def test_the_report_keeps_the_providers_own_reasons():
    chip = "-p", BUILD / "examples/libtenon_npu.so", "--cases", 12, "--elements", 2000
    report = json.loads(command("verify", *chip, "--fixed-shapes", "--json").stdout)
    source = (ROOT / "examples/int8_chip/compiler.cc").read_text()
    assert report["declined"][0]["cases"] >= report["declined"][-1]["cases"] > 0
    assert any(f'"{each["reason"]}"' in source for each in report["declined"])
    assert all(case["refusals"] for case in report["cases"] if case["status"] == "skipped")


@pytest.mark.parametrize(
    "isa", [ISAS[-1], *(pytest.param(isa, marks=pytest.mark.exhaustive) for isa in ISAS[:-1])]
)
def test_the_optimized_cpu_provider_agrees_with_its_plain_self(isa):
    report = command("verify", "-p", f"cpu:isa={isa}", "--cases", 6, "--seed", len(isa), "--json")
    cases = json.loads(report.stdout)["cases"]
    skips = "nothing ran on cpu", "the kit cannot make nodes", "the kit has no generator"
    assert [x for x in cases if x["reason"] and not x["reason"].startswith(skips)] == []


@pytest.mark.skipif(not NEWEST_ONNX.exists(), reason="run tools/dev test")
def test_generated_cases_are_valid_and_cpu_agrees_with_onnx(folder):
    command("verify", "-p", "cpu", "--cases", 5, "--save-all", "-o", ".")
    run(NEWEST_ONNX / "venv/bin/python", ROOT / "test/tools/check_generated_cases.py", folder)
