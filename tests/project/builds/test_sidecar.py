import subprocess
import sys

# In a process of its own, since this one may hold TensorFlow's threads.
SCRIPT = """
import os
from codegen.project.builds.sidecar import sidecar

def divide(a, b):
    return a / b, os.getpid()

with sidecar(divide, prepare=lambda: None) as call:
    result, process = call(6, 3)
    print(result, process == os.getpid())
    try:
        call(1, 0)
    except ZeroDivisionError:
        print("raised here")
    print(call(8, 2) == (4, os.getpid()))
"""


def test_calls_run_elsewhere_until_one_fails_and_then_here():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("2.0 False\nraised here\nTrue\n", "")
