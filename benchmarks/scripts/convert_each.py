"""Prints the median time to build one `small_resnet` and convert it to int8."""

import statistics
import sys
import time

from codegen import api
from codegen.measure.converter import convert


def main() -> None:
    build_model = api.load("specs/small_resnet.yaml").functional.build_model
    seconds, sizes = [], []
    for filters in range(16, 17 + int(sys.argv[1])):
        params = {"stages": [{"filters": filters}, {"filters": 32, "strides": 2}]}
        start = time.perf_counter()
        sizes.append(len(convert(build_model, params)))
        seconds.append(time.perf_counter() - start)
    if sizes != sorted(set(sizes)):
        sys.exit(f"wider models did not give larger files: {sizes}")
    print(statistics.median(seconds[1:]))  # The first one warms the converter up.


if __name__ == "__main__":
    main()
