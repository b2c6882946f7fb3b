"""Requests in the shape that each coding agent sends."""

import json

import pytest

from tests.support.talk import assistant, chat, read, step, system, user

WORDS = "Why does the build hang?"
REMINDER = "<system-reminder>\nProject rules.\n</system-reminder>\n"


def blocks(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


class TestClaudeCode:
    def read(self, *messages, headers=(), **fields):
        body = {
            "model": "auto",
            "max_tokens": 32000,
            "system": blocks("x-anthropic-billing-header: cc_version=2.1;", "You are Claude Code."),
            "messages": [user(blocks(REMINDER, REMINDER, WORDS)), system("# Environment"), *messages],
            "tools": [{"name": "Bash", "input_schema": {"type": "object"}}],
            "thinking": {"type": "adaptive"},
            "output_config": {"effort": "high"},
            "metadata": {"user_id": json.dumps({"device_id": "d", "session_id": "s1"})},
        }
        known = {"user-agent": "claude-cli/2.1.358 (external, cli)", "x-claude-code-session-id": "s1"}
        return read(body | fields, {} if headers is None else known | dict(headers), "messages")

    @pytest.mark.parametrize("headers", [(), None], ids=["headers", "body alone"])
    def test_an_ordinary_turn(self, headers):
        found, wording = self.read(headers=headers)
        assert (found.client, found.session, wording.words) == ("claude-code", "s1", WORDS)
        assert (found.purpose, found.mode, found.subagent, found.just_compacted) == ("", "", False, False)
        assert (found.effort, found.default_effort) == (None, "high")

    def test_an_effort_other_than_its_default_was_chosen(self):
        found = self.read(output_config={"effort": "max"})[0]
        assert (found.effort, found.default_effort) == ("max", None)

    def test_reminders_joined_into_one_string(self):
        assert (
            self.read(assistant("ok"), user(f"{REMINDER}{REMINDER}Now test it.\n{REMINDER}"))[1].words == "Now test it."
        )

    def test_a_message_of_reminders_alone_is_no_new_turn(self):
        assert self.read(assistant("Started."), user(REMINDER))[0].user_turn_digest == self.read()[0].user_turn_digest

    def test_a_signed_tool_step(self):
        call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {}}
        result = user([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}, *blocks(REMINDER)])
        found = self.read(assistant([{"type": "thinking", "thinking": "", "signature": "c2ln"}, call]), result)[0]
        assert (found.steps, found.sealed, found.user_turns) == (1, True, 1)
        assert not self.read(assistant([call]), result)[0].sealed

    @pytest.mark.parametrize("hint", [{"x-claude-code-agent-id": "a1"}, {"x-claude-code-request-class": "subagent"}])
    def test_a_subagent_shares_the_session_but_not_the_conversation(self, hint):
        found = self.read(headers=hint)[0]
        assert (found.subagent, found.session) == (True, "s1")
        assert found.conversation != self.read()[0].conversation

    @pytest.mark.parametrize("hint", [{}, {"x-claude-code-request-class": "auxiliary"}])
    def test_a_title(self, hint):
        schema = {"type": "object", "properties": {"title": {"type": "string"}}}
        config = {"effort": "high", "format": {"type": "json_schema", "schema": schema}}
        found = self.read(headers=hint, tools=[], output_config=config)[0]
        assert found.purpose == "title"
        assert found.conversation != self.read()[0].conversation

    def test_the_check_of_auto_mode_is_no_ordinary_classifying(self):
        side = {"headers": {"x-claude-code-request-class": "auxiliary"}, "tools": []}
        guard = blocks("x-anthropic-billing-header: 1", "You are a security monitor for autonomous AI coding agents.")
        assert self.read(**side, system=guard)[0].purpose == "permission"
        assert self.read(**side)[0].purpose == "classify"

    def test_compaction_keeps_the_conversation(self):
        hinted = self.read(headers={"x-claude-code-request-class": "compaction"})[0]
        worded = self.read(assistant("ok"), user("CRITICAL: Respond with TEXT ONLY. Summarise."))[0]
        assert hinted.purpose == worded.purpose == "compact"
        assert hinted.conversation == self.read()[0].conversation

    def test_just_compacted(self):
        assert self.read(headers={"x-claude-code-context-compacted": "auto"})[0].just_compacted
        summary = user("This session is being continued from a previous conversation. Summary: ...")
        assert read(chat(summary, WORDS), dialect="messages")[0].just_compacted
        assert not read(chat(summary, assistant("ok"), WORDS), dialect="messages")[0].just_compacted

    def test_plan_mode(self):
        def guard(mode):
            return [{"classifier_context": {"permission_mode": mode, "cwd": "/p"}}]

        on, off = system("Plan mode is active. Make no edits."), system("## Exited Plan Mode")
        assert self.read(safeguards=guard("plan"))[0].mode == "plan"
        assert self.read(on, assistant("ok"), user("more"))[0].mode == "plan"
        assert self.read(on, assistant("ok"), user("go"), off)[0].mode == ""
        assert self.read(on, safeguards=guard("default"))[0].mode == ""

    def test_unreadable_labels_are_ignored(self):
        found = self.read(headers=None, safeguards=7, metadata={"user_id": "{"})[0]
        assert (found.session, found.mode) == ("", "")


class TestCodex:
    def read(self, *items, headers=(), tools=True, **labels):
        turn = json.dumps({"session_id": "s1", "thread_id": "t1", "turn_id": "u1", "window_number": 0} | labels)
        opening = [
            self.item("developer", "You are Codex."),
            self.item(
                "user", "# AGENTS.md instructions for /p\n\nBe brief.", "<environment_context></environment_context>"
            ),
            self.item("user", WORDS),
        ]
        body = {"model": "auto", "input": [*opening, *items], "client_metadata": {"x-codex-turn-metadata": turn}}
        body["tools"] = [{"type": "function", "name": "exec_command", "parameters": {}}] * tools
        known = {"user-agent": "codex_exec/0.177.4", "session-id": "s1", "x-codex-turn-metadata": turn}
        return read(body, {} if headers is None else known | dict(headers), "responses")

    def item(self, role, *texts):
        return {"type": "message", "role": role, "content": blocks(*texts, kind="input_text")}

    @pytest.mark.parametrize("headers", [(), None], ids=["headers", "body alone"])
    def test_labels(self, headers):
        main, wording = self.read(headers=headers)
        assert (main.client, main.session, main.user_turns, wording.words) == ("codex", "s1", 1, WORDS)
        assert (main.purpose, main.subagent, main.effort, main.default_effort) == ("", False, None, None)
        assert self.read(headers=headers, thread_source="thread_title")[0].purpose == "title"
        assert self.read(headers=headers, request_kind="compaction", tools=False)[0].purpose == "compact"
        child = self.read(headers=headers, thread_source="subagent", thread_id="t2")[0]
        assert (child.subagent, child.session) == (True, "s1")
        assert child.conversation != main.conversation

    def test_a_subagent_by_its_header(self):
        assert self.read(headers={"x-openai-subagent": "collab_spawn"})[0].subagent

    def test_after_compaction_the_summary_is_not_the_users_words(self):
        summary = self.item("user", "Another language model started to solve this problem and left a summary.")
        found, wording = self.read(summary, window_number=1)
        assert (found.just_compacted, wording.words) == (True, WORDS)
        assert found.conversation != self.read()[0].conversation

    def test_the_newest_mode_holds(self):
        plan = self.item("developer", "<collaboration_mode># Plan Mode (Conversational)\n\n...</collaboration_mode>")
        back = self.item("developer", "<collaboration_mode># Collaboration Mode: Default\n\nPlan Mode is over.")
        assert self.read(plan)[0].mode == "plan"
        assert self.read(plan, back)[0].mode == ""

    def test_unreadable_metadata_is_ignored(self):
        assert self.read(headers={"x-codex-turn-metadata": "[" * 50_000})[0].session == "s1"


class TestOpencode:
    def read(self, *messages, prompt="You are opencode.", tools=True, headers=()):
        offered = [{"type": "function", "function": {"name": "bash"}}] * tools
        known = {"user-agent": "opencode/1.19.5 ai-sdk", "x-session-id": "ses_1"}
        return read(chat(system(prompt), *messages, tools=offered), known | dict(headers))

    def test_an_ordinary_turn(self):
        found, wording = self.read(f'"{WORDS}"\n')
        assert (found.client, found.session, found.purpose, wording.words) == ("opencode", "ses_1", "", WORDS)

    def test_the_title_call_does_not_stand_for_the_session(self):
        found = self.read(WORDS, prompt="You are a title generator. You output ONLY a title.", tools=False)[0]
        assert found.purpose == "title"
        assert found.conversation != self.read(WORDS)[0].conversation

    def test_compaction_and_after(self):
        prompt = "You are a context summarization agent."
        assert self.read(WORDS, prompt=prompt, tools=False)[0].purpose == "compact"
        resumed = ["What did we do so far?", assistant("A summary."), "Continue if you have next steps, or stop."]
        found, wording = self.read(*resumed)
        assert (found.just_compacted, wording.words) == (True, "")
        assert not self.read(*resumed, *step("a"))[0].just_compacted

    def test_a_subagent_belongs_to_its_parents_session(self):
        found = self.read(WORDS, headers={"x-session-id": "ses_2", "x-parent-session-id": "ses_1"})[0]
        assert (found.subagent, found.session, found.conversation) == (True, "ses_1", "ses_1/ses_2")

    def test_plan_mode(self):
        planned = user(blocks(WORDS, "<system-reminder>\n# Plan Mode - System Reminder\n</system-reminder>"))
        found, wording = self.read(planned, *step("a"))
        assert (found.mode, wording.words) == ("plan", WORDS)
        assert self.read(planned, assistant("A plan."), "Build it. No more plan mode.")[0].mode == ""


class TestGeminiCli:
    def read(self, words=WORDS, tools=("read_file",), stream=True, after=()):
        body = {
            "systemInstruction": {"parts": [{"text": "You are an interactive CLI agent."}]},
            "contents": [
                {"role": "user", "parts": [{"text": "<session_context>x</session_context>"}, {"text": words}, *after]}
            ],
            "tools": [{"functionDeclarations": [{"name": name} for name in tools]}],
            "generationConfig": {"thinkingConfig": {"includeThoughts": True, "thinkingBudget": 8192}},
        }
        headers = {"user-agent": "GeminiCLI/0.72.0/router-auto", "x-session-id": "s1"}
        return read(body, headers, "gemini", model="router-auto", stream=stream)

    def test_an_ordinary_turn(self):
        found, wording = self.read()
        assert (found.client, found.session, found.model, wording.words) == ("gemini-cli", "s1", "router-auto", WORDS)
        assert (found.effort, found.default_effort) == (None, "medium")

    def test_files_that_follow_the_words_are_not_the_words(self):
        texts = ("\n--- Content from referenced files ---", "print(1)", "\n--- End of content ---")
        assert self.read(after=[{"text": text} for text in texts])[1].words == WORDS

    def test_its_tools_tell_plan_mode_and_subagents(self):
        assert self.read(tools=["exit_plan_mode"])[0].mode == "plan"
        one, two = (self.read(task, ["complete_task"])[0] for task in ("Find A.", "Find B."))
        assert one.subagent
        assert len({one.conversation, two.conversation, self.read()[0].conversation}) == 3

    def test_compaction_does_not_stream(self):
        words = "Now generate the <state_snapshot>."
        assert self.read(words, stream=False)[0].purpose == "compact"
        assert self.read(words)[0].purpose == ""


class TestAider:
    def read(self, *done, words):
        return read(
            chat(
                system("Act as an expert software developer.\nTake requests for changes."),
                *("Change the greeting to be more casual", assistant("Ok, I will: ...")),
                *("I switched to a new code base. Please don't consider the above files.", assistant("Ok.")),
                *done,
                *("I am not sharing any files that you can edit yet.", assistant("Ok.")),
                f"{words}\n\nTo suggest changes to a file you MUST return the entire content of the updated file.",
            )
        )

    def test_the_words_open_the_last_message(self):
        found, wording = self.read(words=WORDS)
        assert (found.client, found.user_turns, wording.words, wording.earlier) == ("aider", 1, WORDS, ())

    def test_its_side_calls_are_known_by_their_instructions(self):
        commit = "You are an expert software engineer that generates concise, one-line Git commit messages based on"
        summary = "*Briefly* summarize this partial conversation about programming.\nInclude less detail"
        assert [read(chat(system(text), WORDS))[0].purpose for text in (commit, summary)] == ["title", "compact"]
        assert self.read(words=WORDS)[0].purpose == ""

    def test_its_sessions_are_not_merged(self):
        first = self.read(words=WORDS)[0].conversation
        assert first != self.read(words="Add a flag.")[0].conversation
        assert first == self.read(WORDS, assistant("A lock."), words="Remove it.")[0].conversation
