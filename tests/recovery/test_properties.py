"""Whatever fails, in whatever order, recovery keeps its promises."""

import random
from typing import get_args

import pytest

from pointsman.catalog.model import Model, Provider
from pointsman.errors import Failure, FailureClass, Fault
from pointsman.presets import PRESETS
from pointsman.recovery import Hop, Plight, Repair, Shrink, Stop, Taken, Wait, next_step
from pointsman.state.memory import Manner
from pointsman.terms import EFFORTS

PROVIDERS = [Provider(f"p{n}", "http://p.invalid") for n in range(5)]


def walk(seed, policy):
    rng = random.Random(seed)
    model, *fallbacks = (
        Model(f"m{n}", rng.choice(PROVIDERS), f"m{n}", window=rng.choice([None, 8000, 99_000])) for n in range(8)
    )
    pinned, manner, trail = rng.random() < 0.3, Manner(model.quirks), []
    kinds = rng.sample(get_args(FailureClass), rng.randint(1, 3))
    while not (trail and isinstance(trail[-1].step, Stop)):
        assert len(trail) < policy.max_attempts
        failure = Failure(
            rng.choice(kinds),
            "",
            retry_after=rng.choice([None, 0, 4, 900]),
            window=rng.choice([None, 8000]),
            fault=rng.choice([None, None, *get_args(Fault)]),
        )
        plight = Plight(
            model=model,
            manner=manner,
            trail=trail,
            fallbacks=fallbacks,
            pinned=pinned,
            cooling={other.name: 9 for other in rng.sample(fallbacks, 3)},
            tokens=rng.randrange(20_000),
            effort=rng.choice(EFFORTS),
            max_output=rng.choice([None, 32_000]),
        )
        trail.append(Taken(model, failure, step := next_step(failure, plight, policy)))
        if isinstance(step, Hop):
            model = rng.choice(step.models)
        manner = step.manner if isinstance(step, Repair) else manner
    return pinned, trail


@pytest.mark.parametrize("policy", PRESETS.values(), ids=PRESETS)
def test_attempts_waits_and_hops_are_bounded_and_an_explicit_choice_holds(policy):
    seen = set()
    for seed in range(1500):
        pinned, trail = walk(seed, policy)
        left = [taken for taken in trail if isinstance(taken.step, Hop)]
        visited = [taken.model.name for taken in (*left, trail[-1])]
        assert len(left) <= (0 if pinned else policy.hops)
        assert len(set(visited)) == len(visited)
        assert not any(taken.failure.kind in policy.never_hop for taken in left)
        assert sum(taken.step.seconds for taken in trail if isinstance(taken.step, Wait)) <= policy.max_wait
        seen |= {type(taken.step) for taken in trail}
    assert seen == {Wait, Repair, Hop, Stop} | ({Shrink} if policy.overflow != "move" else set())
