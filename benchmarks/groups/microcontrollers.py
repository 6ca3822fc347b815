"""The estimate for LiteRT Micro, against the real converter and interpreter."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.table import Figure, Row, alone, compared, faster

_MODELS = {
    "`small_resnet`": "specs/small_resnet.yaml",
    "MobileNetV2 0.35": "specs/mobilenet_v2.yaml --set size=96 --set width=0.35",
}


def rows(bench: Bench) -> Iterator[Row]:
    project = bench.project(keras=True).copy("small_resnet", "mobilenet_v2", "blocks")
    for name, arguments in _MODELS.items():
        estimate = project.command(
            f"`summary --target litert-micro` of {name}",
            f"summary {arguments} --target litert-micro",
            "(estimated)",
            "Memory peak",
        )
        measure = project.command(
            "`summary --measure`", f"summary {arguments} --measure"
        )
        measure.check = lambda out: "(measured)" in out and "Cannot run" not in out
        measure.most_runs = 3
        times = bench.time(estimate, measure)
        yield compared(times[estimate], times[measure], faster(20))
    spec = "specs/small_resnet.yaml"
    seconds = bench.api_seconds(
        project, "summary", spec, prints="(estimated)", target="litert-micro"
    )
    yield alone(Figure("`api.summary` of `small_resnet` for LiteRT Micro", seconds))
