"""Damages the code of specs/ in every way that `mutations` knows, and prints a table."""

import random
from collections import Counter
from pathlib import Path

import pytest

from codegen import api
from codegen.project.discovery import find_specs
from codegen.project.settings import settings_in
from codegen.verify.plan import plan_spec
from codegen.verify.workers.pool import Job, Pool
from tests.verify.mutations import HARMFUL, HARMLESS

SPECS = Path(__file__).parents[2] / "specs"
MODELS_PER_KIND = 4
LARGEST_EFFORT = 180
# These are slower, and take only the damage for which no other model has a place.
RESERVES = [
    "custom_cell",
    "diffusion_unet",
    "feature_pyramid",
    "llama",
    "mixture_of_experts",
    "small_features",
    "swin",
    "translator",
    "vq_vae",
]


def verify_all(pool, plans):
    """Return each plan's outcome. Its other cases run only if the main one passes."""
    mains = dict(pool.run([plan.job(plan.cases[0]) for plan in plans]))
    passed = [i for i in range(len(plans)) if mains[i].status != "failed"]
    jobs = [plans[i].job(case) for i in passed for case in plans[i].cases[1:]]
    others = (outcome for _, outcome in sorted(pool.run(jobs)))
    for i in passed:
        outcomes = [mains[i], *(next(others) for _ in plans[i].cases[1:])]
        mains[i] = plans[i].result("tensorflow", outcomes).outcome
    return [mains[i] for i in range(len(plans))]


def plain_alarms(pool, plans):
    jobs = [Job("tests.verify.plain_check:plain_check", (one.folder,)) for one in plans]
    return [outcome.status == "failed" for _, outcome in sorted(pool.run(jobs))]


@pytest.mark.sweep
def test_every_mutant_that_changes_behaviour_is_caught(tmp_path, capsys):
    settings = settings_in(SPECS.parent)._replace(output=tmp_path / "generated")
    folders = [SPECS, Path(__file__).parent / "sweep_specs"]
    api.generate(folders, output=settings.output)
    plans = (
        plan_spec(spec, settings, (), None) for spec in find_specs(folders, settings)
    )
    plans = [one for one in plans if one and one.cases[0].effort < LARGEST_EFFORT]
    mutants = []
    for mutation in [*HARMFUL, *HARMLESS]:
        fitting = [plan for plan in plans if mutation.applied(plan.folder)]
        fitting = [plan for plan in fitting if plan.name not in RESERVES] or fitting
        assert fitting, f"no spec has a place for: {mutation.kind}"
        random.Random(mutation.kind).shuffle(fitting)
        for plan in fitting[:MODELS_PER_KIND]:
            folder = mutation.write(plan.folder, tmp_path / f"mutant_{len(mutants)}")
            mutants.append((mutation, plan._replace(folder=folder)))

    with Pool("tensorflow") as pool:
        alarms = zip(plans, plain_alarms(pool, plans), strict=True)
        always_alarmed = [plan.name for plan, alarm in alarms if alarm]
        outcomes = verify_all(pool, [plan for _, plan in mutants])
        plain = plain_alarms(pool, [plan for _, plan in mutants])

    rows, wrong, log = {}, [], []
    for (mutation, plan), outcome, alarm in zip(mutants, outcomes, plain, strict=True):
        caught = outcome.status == "failed"
        # An alarm that the undamaged code raises too has caught nothing.
        alarm &= plan.name not in always_alarmed
        rows.setdefault(mutation, Counter()).update(
            all=1, verify=int(caught), plain=int(alarm)
        )
        said = [one.message for one in outcome.findings[:1]]
        notes = [note for one in outcome.findings[:1] for note in one.notes[:1]]
        log.append(" | ".join([mutation.kind, plan.name, *said, *notes]))
        if outcome.status != ("failed" if mutation in HARMFUL else "equivalent"):
            wrong.append(log[-1])
    (tmp_path / "mutants.log").write_text("\n".join(log), "utf-8")
    with capsys.disabled():
        for title, mutations in (("damage", HARMFUL), ("harmless edit", HARMLESS)):
            print(f"\n| {title} | mutants | `verify` | plain check |\n|{' --- |' * 4}")
            total = sum((rows[mutation] for mutation in mutations), Counter())
            for kind, row in [
                *((one.kind, rows[one]) for one in mutations),
                ("all", total),
            ]:
                print(f"| {kind} | {row['all']} | {row['verify']} | {row['plain']} |")
        print(
            f"\nOf {len(plans)} undamaged models, the plain check rejects {always_alarmed}."
        )
        print(f"What was said of each mutant is in {tmp_path / 'mutants.log'}.")
    assert not wrong
