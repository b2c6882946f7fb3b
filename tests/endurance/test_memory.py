"""What a router lets go of."""

import gc

from pointsman.catalog.registry import Registry


def test_replaced_configurations_are_not_kept_alive(rig):
    router = rig()
    for edit in range(60):
        router.config["aliases"] = {"kept-alive": "auto", f"edit-{edit}": "auto"}
        router.save()
        assert router.ask().status_code == 200
    gc.collect()
    alive = [it for it in gc.get_objects() if type(it) is Registry and "kept-alive" in it.aliases]
    assert 0 < len(alive) < 20  # The small caches hold 16.
