import io
import sys

from codegen.cli.status_line import StatusLine
from codegen.cli.verify import progress_printer


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_shows_the_count_and_is_left_clean(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with StatusLine("Starting Keras") as status:
        progress_printer("text", status)(1, 3, None)
    *_, line, blank, rest = terminal.getvalue().split("\r")
    assert line.startswith("1 of 3 comparisons done (")
    assert (blank, rest) == (" " * len(line), "")


def test_a_log_gets_one_line(capsys):
    with StatusLine("Starting Keras") as status:
        for done in range(3):
            progress_printer("text", status)(done, 3, None)
    assert capsys.readouterr().err == "Running 3 comparisons.\n"
