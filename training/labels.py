"""How each source's own labels become the judge's. A model chose these tables; no outcome was measured for them."""

ORDER = "CBAS"

PRIORS = {
    # The chance that tier C, B and A suffice, and the gain expected of a strong model over a weak one.
    ("code", "lookup"): (0.35, 0.60, 0.92, 0.25),
    ("code", "standard"): (0.10, 0.25, 0.55, 0.38),
    ("code", "deep"): (0.02, 0.06, 0.20, 0.50),
    ("research", "lookup"): (0.30, 0.55, 0.85, 0.12),
    ("research", "standard"): (0.10, 0.30, 0.65, 0.18),
    ("research", "deep"): (0.02, 0.08, 0.25, 0.30),
    ("work", "lookup"): (0.65, 0.88, 0.98, 0.05),
    ("work", "standard"): (0.30, 0.60, 0.93, 0.10),
    ("work", "deep"): (0.05, 0.20, 0.60, 0.22),
    ("chat", "lookup"): (0.93, 0.98, 0.995, 0.02),
    ("chat", "standard"): (0.60, 0.88, 0.98, 0.07),
    ("chat", "deep"): (0.30, 0.60, 0.90, 0.15),
    ("fetch", "lookup"): (0.92, 0.97, 0.99, 0.04),
    ("fetch", "standard"): (0.60, 0.88, 0.98, 0.10),
    ("fetch", "deep"): (0.30, 0.60, 0.90, 0.18),
}

SAME_SOURCE = {
    # One origin under two names must be left out together.
    "llmrouter-mbpp": "mbpp",
    "llmrouter-human_eval": "humaneval",
    "llmrouter-natural_qa": "nq-open",
}

_CATEGORIES = {
    ("code",): "simple-code complex-code debugging testing formal-proof algorithm-proof math-derivation"
    " mbpp humaneval twin-swebench",
    ("work",): "summary rewrite brainstorming creative extraction classification documentation structured-output"
    " twin-qmsum",
    ("chat",): "greeting factual-qa definition translation nq-open llmrouter-trivia_qa",
    ("code", "work"): "system-design architecture infrastructure migration performance ml-pipeline security-analysis"
    " code-review game-theory formal-logic logic-puzzle math-word-problem llmrouter-math"
    " llmrouter-agentverse-logicgrid",
    ("research", "work"): "comparison data-analysis",
    ("research", "work", "chat"): "explanation twin-mtrag",
    ("work", "chat"): "llmrouter-arc_challenge llmrouter-openbook_qa llmrouter-commonsense_qa",
    ("code", "work", "chat"): "mmlu",
}
KINDS_OF = {name: kinds for kinds, names in _CATEGORIES.items() for name in names.split()}
"""By category or source, for rows that carry no kind."""

DIFFICULTY_OF_SOURCE = {
    "mbpp": "lookup",
    "swebench-lite": "standard",
    "scholarqa": "standard",
    "expertqa": "standard",
    "hellobench": "standard",
}
DIFFICULTIES_OF_TIER = {
    "C": ("lookup",),
    "B": ("lookup", "standard"),
    "A": ("standard", "deep"),
    "S": ("standard", "deep"),
}

UNDERRATED = {"debugging", "testing", "comparison", "code-review"}
"""Categories that their authors put at tier B, whatever the task. For code, the measured agent runs say otherwise."""
OPINIONS = {"C": (0.93, 0.98, 0.99), "B": (0.2, 0.65, 0.9), "A": (0.03, 0.1, 0.45), "S": (0.02, 0.05, 0.15)}
"""The chance that C, B and A suffice, given a tier that an author chose but nobody tried."""
CONVERSATIONS = {"twin-mtrag"}
"""Its turns may or may not lean on earlier ones."""
MAY_BE_RISKY = {"uncommonroute-bench"}

PAIRS = {
    "outcomes-mmlu": (("gpt-4-1106-preview",), ("mixtral-8x7b-instruct",)),
    "outcomes-mixed": (
        ("llama-3.1-nemotron-51b-instruct", "llama-3.3-nemotron-super-49b-v1"),
        ("mistral-7b-instruct-v0.3", "llama-3.1-8b-instruct"),
    ),
}
"""Strong and weak models. Two of each halve the noise of a right-or-wrong score."""


def gain(file: str, scores: dict[str, float]) -> float:
    strong, weak = (sum(scores[model] for model in models) / len(models) for models in PAIRS[file])
    return strong - weak


def suffices(tier: str) -> tuple[float, ...]:
    """For C, B and A, given the cheapest tier that was tried and found enough."""
    return tuple(0.97 if ORDER.index(tier) <= index else 0.05 for index in range(3))
