import signal
import threading

from codegen import api
from codegen.api.generation import watch
from tests.project.projects import BROKEN, IMPORTER, LIBRARY, spec


def test_each_change_renders_what_it_affects(project):
    def rendered(ok=True):
        # A watcher that misses the change would wait for ever.
        found = []
        thread = threading.Thread(target=lambda: found.append(next(runs)), daemon=True)
        thread.start()
        thread.join(120)
        assert found[0].ok == ok
        assert api.check(cache=False).ok if ok else found[0].findings
        return {path.stem for path in found[0].rendered}

    project.write("specs/net.yaml", spec())
    project.write("specs/importer.yaml", IMPORTER)
    runs = watch(cache=False)
    assert rendered(ok=False) == {"importer", "net"}
    project.write("lib/heads.yaml", LIBRARY)
    assert rendered() == {"importer"}
    project.write("specs/net.yaml", BROKEN)
    assert rendered(ok=False) == {"net"}
    project.write("specs/net.yaml", spec(38))
    assert rendered() == {"net"}
    project.write("specs/deep/new.yaml", spec())
    assert rendered() == {"new"}
    (project / "specs/deep/new.yaml").unlink()
    assert not rendered()
    assert project.names() == {"importer", "net"}

    project.configure('templates = "templates"')
    assert not rendered(ok=False)
    project.write("templates/weights.py.jinja", "first = 1\n")
    assert rendered() == {"importer", "net"}
    project.write("templates/weights.py.jinja", "second = 2\n")
    assert rendered() == {"importer", "net"}
    assert project.read("generated/net/weights.py").endswith("second = 2\n")


def test_the_command_survives_a_bad_spec_and_ends_on_ctrl_c(project):
    def next_report():
        lines = []
        while not (line := process.stdout.readline()).startswith("Watching"):
            assert line, lines
            lines.append(line)
        return "".join(lines)

    project.write("specs/net.yaml", BROKEN)
    process = project.start(
        *("keras-codegen", "generate", "--watch"),
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert "Dence" in next_report()
        project.write("new", spec()).replace(project / "specs/net.yaml")
        assert "created generated/net" in next_report()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == ""
        assert process.returncode == 0
    finally:
        process.kill()
