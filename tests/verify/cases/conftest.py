from tests.program.conftest import compile_text as compile_text
from tests.program.conftest import program_of as program_of
