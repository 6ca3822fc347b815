"""Jobs for the pool's tests."""

import os
import signal
import sys

import keras

from codegen.findings import Finding, FindingsError
from codegen.verify.results import CaseOutcome
from codegen.verify.workers.pool import Job


def name_a_layer(*earlier):
    print("chatter on standard output", flush=True)
    names = (*earlier, keras.layers.Dense(1).name)
    if not earlier:
        return Job(f"{__name__}:name_a_layer", names)
    return CaseOutcome("equivalent", names)


def get_killed():
    os.kill(os.getpid(), signal.SIGKILL)


def abort():
    os.kill(os.getpid(), signal.SIGUSR1)


def leave():
    sys.exit(3)


def exhaust_memory():
    return bytearray(2**60)


def object_to_the_input():
    raise FindingsError(Finding("no good"))
