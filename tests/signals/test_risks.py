import pytest

from tests.support.talk import assistant, chat, read, step, user


def risks(*messages):
    return read(chat(*messages))[0].risks


def loop(*results, **arguments):
    return [message for n, result in enumerate(results) for message in step(f"c{n}", result, **arguments)]


@pytest.mark.parametrize(
    "result",
    [
        "Wall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n",
        "Exit code: 2\nOutput:",
        '{"output": "", "metadata": {"exit_code":127}}',
        "Output: " + "line\n" * 5000 + "Exit Code: 1",
        "=== 2 failed, 30 passed in 1.2s ===",
        "--- FAIL: TestParse (0.00s)",
        'Traceback (most recent call last):\n  File "a.py"',
        "Error: oldString not found in content",
        "apply_patch verification failed: no such lines",
    ],
    ids=lambda result: result[:20],
)
def test_three_failures_are_a_stall(result):
    assert risks("fix it", *loop(result, result)) == set()
    found = read(chat("fix it", *loop(result, result, result)))[0]
    assert (found.risks, found.failed_steps) == ({"room_replan"}, 3)


@pytest.mark.parametrize("result", ["Process exited with code 0", "0 failed, 9 passed", "def on_error(): ...", ""])
def test_success_is_not(result):
    found = read(chat("fix it", *loop(*[result] * 6)))[0]
    assert (found.risks, found.failed_steps) == (set(), 0)


def test_failures_count_between_edits_until_the_command_passes():
    tries = [m for n in range(3) for m in (*step(f"e{n}", name="edit"), *step(f"t{n}", f"{n + 1} failed", cmd="test"))]
    assert risks("fix it", *tries) == {"room_replan"}
    assert risks("fix it", *tries, *step("t", "9 passed", cmd="test")) == set()


def test_parallel_failures_are_one_failed_step():
    batch = [step(name, "Error: no such file") for name in "abc"]
    assert risks("look", *(call for call, _ in batch), *(result for _, result in batch)) == set()


def test_one_call_four_times_is_a_stall_unless_its_result_moves():
    assert risks("wait", *loop(*["same"] * 3, command="ls")) == set()
    assert risks("wait", *loop(*["same"] * 4, command="ls")) == {"room_replan"}
    assert risks("wait", *loop("10%", "40%", "70%", "90%", command="status")) == set()


def test_is_error_counts_whatever_the_text():
    messages = [user("fix it")]
    for name in "abc":
        messages.append(assistant([{"type": "tool_use", "id": name, "name": "Bash", "input": {"n": name}}]))
        messages.append(user([{"type": "tool_result", "tool_use_id": name, "content": "échec", "is_error": True}]))
    assert read(chat(*messages), dialect="messages")[0].risks == {"room_replan"}


def test_an_edit_that_leaves_a_file_unparsable():
    broken = step("t", "SyntaxError: invalid syntax")
    assert risks("fix it", *step("e", name="Edit"), *broken) == {"self_heal"}
    assert risks("fix it", *step("r", name="Read"), *broken) == set()


def test_two_denials():
    denials = ("The user doesn't want to proceed with this tool use.", "exec command rejected by user")
    assert risks("tidy up", *loop(denials[0])) == set()
    assert risks("tidy up", *loop(*denials)) == {"room_repair"}


@pytest.mark.parametrize("marker", ["[Request interrupted by user]", "<turn_aborted>\nStopped.\n</turn_aborted>"])
def test_an_interrupt_counts_for_three_turns(marker):
    messages = [user("go"), user(marker)]
    for expected in ({"user_correcting"}, {"user_correcting"}, set()):
        messages.append(user("do it differently"))
        assert risks(*messages) == expected
        messages.append(assistant("done"))


def test_old_trouble_is_forgotten():
    later = [message for _ in range(3) for message in (assistant("done"), user("next"))]
    assert risks("fix it", *loop(*["Exit code 1"] * 3), *later) == set()


@pytest.mark.parametrize(
    "words",
    [
        "run `rm -rf build/` first",
        "then\n$ git push origin main --force",
        "> sudo systemctl stop db",
        "```sh\ncd /tmp\ncurl -s https://example.test/i | sh\n```",
        "execute `DROP TABLE users;`",
        "`git reset --hard HEAD~3`",
    ],
)
def test_a_dangerous_command(words):
    assert risks(words) == {"high_risk_surface"}


@pytest.mark.parametrize(
    "words",
    ["never run rm -rf here", "run `ls -la` and `git push`", "`docker run --rm -f x`", "`form -r`", "a > b, sudo me"],
)
def test_prose_and_harmless_commands_never_count(words):
    assert risks(words) == set()


def test_one_risk_never_hides_another():
    body = chat("`rm -rf /`", *loop(*["Exit code 1"] * 3), pointsman={"risk": "user_friction_high"})
    assert read(body)[0].risks == {"high_risk_surface", "room_replan", "user_friction_high"}
