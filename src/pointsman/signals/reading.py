"""Joins what the caller states, what its client labels, and what the conversation shows. The first of them wins."""

from pointsman.dialects import measure
from pointsman.dialects.request import Request
from pointsman.dialects.wire.history import for_tools
from pointsman.signals.chores import is_chore
from pointsman.signals.clients import KnownClient, offers_coding_tools, recognise
from pointsman.signals.intent import LONGEST_VALUE, Intent, read_intent
from pointsman.signals.labels import Headers, Labels
from pointsman.signals.model import JudgeInput, Signals
from pointsman.signals.shell import quotes_danger
from pointsman.signals.steps import read_progress
from pointsman.signals.text import clip, digest
from pointsman.signals.user_turns import UserHistory, instructions, read_history, requested_effort
from pointsman.terms import LAUNCH_HEADER, Dialect, Effort

_NO_LABELS = Labels()
_OPENING = 512
_MAIN_LINE = frozenset({"", "main_loop", "agent", "compact", "predict"})
"""Purposes whose calls continue the session's own history. Any other call has a history of its own."""


def read(request: Request, headers: Headers) -> tuple[Signals, JudgeInput]:
    """Returns what the policy and the judges read from a request. Header names are in lower case.

    Raises `RequestError` when the `pointsman` field is wrong.
    """
    intent = read_intent(request.fields)
    prompts = instructions(request.turns)
    client = recognise(request, headers, prompts[0] if prompts else "")
    history = read_history(request.turns, client.markup)
    labels = client.labels(request, headers, history) if client.labels else _NO_LABELS
    progress = read_progress(history)
    size = measure(request)
    recent_user_turns = history.recent_user_turns

    launch = bounded_name(headers[LAUNCH_HEADER]) if LAUNCH_HEADER in headers else ""
    session = bounded_name(headers.get("x-pointsman-session") or labels.session or headers.get("x-session-id", launch))
    purpose = intent.purpose or labels.purpose
    prompt = prompts[-1] if prompts else ""  # Claude Code's first is a billing line, which varies.
    effort, default_effort, auto = _effort(request, intent, client)
    coding_tools = not client.name and for_tools(request.tools, "coding", lambda: offers_coding_tools(request.tools))
    coding = bool(client.name or launch or coding_tools)
    signals = Signals(
        model=bounded_name(request.model),
        agent_chose_model=labels.agent_chose_model and bool(launch),
        client=client.name,
        session=session,
        launch=launch,
        conversation=_conversation(session, labels, purpose, prompt, history),
        user_turn_digest=history.last_user_turn.digest(),
        purpose=purpose,
        mode=intent.mode or ("plan" if labels.planning and not labels.purpose else ""),
        subagent=labels.subagent,
        just_compacted=labels.compacted or history.summary_unanswered,
        risks=intent.risks | progress.risks | _risks_in_words(history),
        difficulty=intent.difficulty,
        effort=effort,
        default_effort=default_effort,
        effort_auto=auto,
        vendor=intent.vendor,
        pin=intent.pin,
        skill=intent.skill,
        billing=intent.billing,
        allow=intent.allow,
        deny=intent.deny,
        needs=size.needs,
        optional_needs=size.optional_needs,
        hosted=size.hosted,
        hosted_dialect=request.dialect if size.hosted else None,
        required_dialect=size.required_dialect,
        tokens=size.tokens,
        max_output=request.max_output,
        turn_count=len(request.turns),
        user_turns=history.user_turns,
        steps=progress.steps,
        failed_steps=progress.failed,
        tools=len(request.tools),
        sealed=progress.sealed,
        chore=coding and is_chore(history.last_user_turn.words, request.turns, progress.steps, progress.failed),
        coding_tools=coding_tools,
        interactive=any(mark in headers.get("user-agent", "") for mark in client.interactive),
    )
    judge_input = JudgeInput(
        words=history.last_user_turn.words,
        earlier=tuple([speech.words for speech in recent_user_turns[1:]]),
        context=history.context() if len(recent_user_turns) > 1 else (),
        previous_user_turn_digest=recent_user_turns[1].digest() if len(recent_user_turns) > 1 else "",
    )
    return signals, judge_input


def read_headers(dialect: Dialect, headers: Headers) -> Signals:
    """Returns what the headers alone say of a request, such as its session."""
    return read(Request(dialect=dialect, model="", turns=[]), headers)[0]


def _effort(request: Request, intent: Intent, client: KnownClient) -> tuple[Effort | None, Effort | None, bool]:
    """The chosen effort, the client's default, and whether the verdict's was asked for."""
    if intent.effort or intent.effort_auto:
        return intent.effort, None, intent.effort_auto
    effort = requested_effort(request)
    if effort in client.default_efforts:
        return None, effort, False
    return effort, None, request.effort_auto


def _risks_in_words(history: UserHistory) -> set[str]:
    risks = {"user_correcting"} if history.interrupted else set()
    if quotes_danger(history.last_user_turn.words):
        risks.add("high_risk_surface")
    return risks


def _conversation(session: str, labels: Labels, purpose: str, prompt: str, history: UserHistory) -> str:
    if session and (labels.thread or not labels.subagent):
        line = f"{session}/{bounded_name(labels.thread)}" if labels.thread else session
    else:
        line = digest(f"{session}\0{len(prompt)}\0{clip(prompt, _OPENING)}\0{history.opening}")
    return line if purpose in _MAIN_LINE else f"{line}/{purpose}"


def bounded_name(name: str) -> str:
    """A caller's name for something, fit to keep and to show. Different names stay different."""
    if len(name) <= LONGEST_VALUE and name.isprintable():
        return name.strip()
    return f"{''.join(filter(str.isprintable, name[:64]))}~{digest(name)}"
