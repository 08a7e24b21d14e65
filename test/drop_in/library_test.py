"""libonnxruntime.so as a file: its symbols, the programs that link it, and its variables."""

import os
import re

import pytest

from harness import BUILD, DIGITS, ROOT, run

FOLDER = BUILD / "lib/onnxruntime"
pytestmark = pytest.mark.skipif(not FOLDER.exists(), reason="ONNX Runtime's headers are missing")

PROGRAM = """#include <onnxruntime_c_api.h>
#include <stdio.h>
int main(int count, char** words) {
  const OrtApi* api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* env = 0;
  OrtSession* session = 0;
  OrtStatus* status = api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "", &env);
  if (!status && count == 2) status = api->CreateSession(env, words[1], 0, &session);
  puts(status ? api->GetErrorMessage(status) : api->GetBuildInfoString());
  return status != 0;
}"""


def cached(name):
    return re.search(f"^{name}:\\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def test_the_cpp_tests_call_every_entry_that_is_implemented():
    def entries(folder, pattern):
        texts = [path.read_text() for path in (ROOT / folder).iterdir() if path.suffix in ".cc.h"]
        return set(re.findall(pattern, "".join(texts)))

    implemented = entries("drop_in", r"\bapi\.([A-Z]\w+)")
    assert len(implemented) > 200
    assert implemented - entries("test/drop_in", r"\bOrt\(\)\.(\w+)") == set()


def test_it_has_the_usual_soname_and_exports_nothing_else():
    library = FOLDER / "libonnxruntime.so"
    assert re.search(r"SONAME +libonnxruntime.so.1\n", run("objdump", "-p", library).stdout)
    symbols = re.findall(r" T (\S+)", run("nm", "--dynamic", library).stdout)
    assert {"OrtGetApiBase@VERS_1.17.1", "OrtGetApiBase@VERS_1.28.2"} < set(symbols)
    assert {symbol.partition("@")[0] for symbol in symbols} == {
        "OrtGetApiBase",
        "OrtSessionOptionsAppendExecutionProvider_CPU",
        "TenonLoadOrtOperators",
    }


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """A C program that was linked with the real library."""
    path, real = tmp_path_factory.mktemp("c") / "program", cached("TENON_REAL_ONNXRUNTIME")
    if "NOTFOUND" in real:
        pytest.skip("the real library is missing")
    flags = "-isystem", cached("TENON_ONNXRUNTIME_INCLUDE_DIR"), "-Wl,--allow-shlib-undefined"
    run(cached("CMAKE_C_COMPILER"), *flags, "-xc", "-", "-xnone", real, "-o", path, input=PROGRAM)

    def start(status=0, **variables):
        variables |= {"LD_LIBRARY_PATH": str(FOLDER), "ORT_DISABLE_TELEMETRY": "1"}
        return run(path, DIGITS, env=os.environ | variables, status=status)

    return start


def test_a_program_that_was_linked_with_the_real_library_gets_tenon(program):
    result = program()
    assert (result.stdout[:5], result.stderr) == ("Tenon", "")


def test_variables_choose_the_providers_and_show_that_tenon_runs(program):
    said = program(TENON_VERBOSE="1", TENON_PROVIDERS=" ; cpu:isa=baseline \r").stderr
    assert re.fullmatch(r"Tenon \S+ opened \S+digits.onnx: \d+ steps on cpu:isa=baseline\n", said)
    assert 'no provider "absent"' in program(1, TENON_PROVIDERS="absent").stdout
    assert "TENON_PROVIDERS: expected KEY=VALUE" in program(1, TENON_PROVIDERS="cpu:fast").stdout
