"""Prints the median time of a function of `codegen.api`, after a first, untimed call.

    python api_call.py REPEATS FUNCTION EXPECTED_TEXT OPTIONS_AS_JSON [FILE...]

Given a file, `generate` starts each time with no output and no cache.
"""

import json
import shutil
import statistics
import sys
import time

from codegen import api


def main(repeats: str, name: str, expected: str, keywords: str, *files: str) -> None:
    function = getattr(api, name)
    renders = name == "generate" and bool(files)
    options = {"cache": False} if renders else json.loads(keywords)
    seconds = []
    for _ in range(1 + int(repeats)):
        if renders:
            shutil.rmtree("generated", ignore_errors=True)
        start = time.perf_counter()
        result = function(*files, **options)
        seconds.append(time.perf_counter() - start)
        if name in ("generate", "check"):
            assert result.ok and result.packages
            assert bool(result.rendered) == bool(result.made) == renders
        else:
            assert expected in str(result)
    print(statistics.median(seconds[1:]))


if __name__ == "__main__":
    main(*sys.argv[1:])
