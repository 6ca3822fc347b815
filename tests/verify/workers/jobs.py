"""Jobs for the pool's tests."""

import os
import signal
import sys

import keras

from codegen.findings import Finding, FindingsError
from codegen.verify.results import CaseOutcome
from codegen.verify.workers.pool import Job


def name_a_layer(start=None):
    print("chatter on standard output", flush=True)
    name = keras.layers.Dense(1).name
    if start:
        start(Job(f"{__name__}:name_a_layer"))
    return CaseOutcome("equivalent", findings=(Finding(name),))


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
