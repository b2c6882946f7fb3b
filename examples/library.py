"""Decide, complete and stream with no server."""

from pointsman import Router

request = {"model": "auto", "messages": [{"role": "user", "content": "Why does this deadlock?"}]}

with Router.load() as router:
    decision = router.decide(request)
    print(decision.model, *decision.reasons)
    for event in router.stream(request):
        for choice in event["choices"]:
            print(choice["delta"].get("content") or "", end="", flush=True)
