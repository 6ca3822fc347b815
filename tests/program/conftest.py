import pytest

from codegen.program.compiler import compile_spec


@pytest.fixture
def compile_text(tmp_path):
    def compile_text(text, modules=()):
        path = tmp_path / "net.yaml"
        path.write_text(text, encoding="utf-8")
        return compile_spec(path, modules=modules)

    return compile_text


@pytest.fixture
def program_of(compile_text):
    def program_of(text, modules=()):
        compiled = compile_text(text, modules)
        assert compiled.findings == []
        return compiled.program

    return program_of
