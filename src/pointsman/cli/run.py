"""`pointsman run`."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from pointsman.cli import advice, launch_summary
from pointsman.cli.consent import agree, confirm, say
from pointsman.cli.options import config_option
from pointsman.cli.text import counted, line, usd
from pointsman.config import locate
from pointsman.config.project import find_projects
from pointsman.errors import ConfigError, PointsmanError
from pointsman.launch import arguments
from pointsman.launch.agents import AGENTS
from pointsman.launch.checking import CheckedRun
from pointsman.launch.checkpoint import Checkpoint, GitError
from pointsman.launch.hosting import opened, router_for
from pointsman.launch.process import Supervisor
from pointsman.launch.runner import Runner
from pointsman.launch.setup import Agent, LaunchContext
from pointsman.launch_api import LaunchOptions
from pointsman.policy import AUTO_CHEAP_FIRST, AUTO_WORKING
from pointsman.state.launch_totals import LaunchTotals

NOT_FOUND = 127
_ENQUIRIES = frozenset({"--help", "-h", "--version"})


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--check", metavar="COMMAND", help="Try a cheap setting first, and start afresh if COMMAND then fails.")
@click.option("--login", is_flag=True, help="Pay with the agent's own Claude or ChatGPT login.")
@click.option("--keys-at-limit", is_flag=True, help="With --login: use your own providers while the plan is spent.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before the first launch.")
@config_option
@click.argument("name", metavar=f"{{{'|'.join(AGENTS)}}}", type=click.Choice(list(AGENTS)))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def command(
    check: str | None, login: bool, keys_at_limit: bool, yes: bool, config: Path | None, name: str, args: Sequence[str]
) -> None:
    """Launch a coding agent on the router. Everything after the agent's name goes to the agent."""
    agent = AGENTS[name]
    if not (program := shutil.which(name)):
        say(f"Error: `{name}` is not on PATH. Install {agent.title} with: {agent.install}")
        sys.exit(NOT_FOUND)
    folder = Path.cwd()
    options = _options(agent, folder, args, login=login, keys_at_limit=keys_at_limit)
    checkpoint = None
    if check is not None:
        _require_checkable(agent, check, args)
        if options.models == ("auto",):
            checkpoint = _checkpoint(agent, folder, args)
            args = arguments.split_model(agent, args)[1]
            options = replace(options, models=(AUTO_CHEAP_FIRST, AUTO_WORKING))
    is_enquiry = not _ENQUIRIES.isdisjoint(args[-1:])

    with ExitStack() as stack:
        link = stack.enter_context(router_for(config, say))
        launch = stack.enter_context(opened(link, options))
        if launch.problem:
            say(f"Warning: {launch.problem} (the last good configuration stays in use)")
        if not is_enquiry:
            if not (launch.payers or options.login):
                _offer_login(agent, name, config, ask=not yes)
                options = replace(options, login=True)
                launch = stack.enter_context(opened(link, options))
            agree(agent, name, options, launch, ask=not yes)
            for path in options.projects:
                say(f"Pointsman: {line(path)} applies.")
        private = Path(stack.enter_context(TemporaryDirectory(prefix="pointsman-")))
        context = LaunchContext(link.origin, link.token, launch, os.environ, private, os.path.abspath(program))
        with Supervisor() as supervisor:
            runner = Runner(agent, args, folder, context, link, supervisor)
            code, report = (runner.run(), []) if check is None else _run_checked(runner, check, checkpoint, options)
        if not is_enquiry:
            say("\n".join([*_summary(runner, options), *report]))
    sys.exit(code)


def _options(agent: Agent, folder: Path, args: Sequence[str], *, login: bool, keys_at_limit: bool) -> LaunchOptions:
    if login and not agent.login_terms:
        able = " and ".join(one.title for one in AGENTS.values() if one.login_terms)
        raise click.UsageError(f"--login works only with {able}.")
    if keys_at_limit and not login:
        raise click.UsageError("--keys-at-limit needs --login.")
    return LaunchOptions(
        folder=str(folder),
        projects=find_projects(folder, *arguments.folders_among(args)),
        interactive=arguments.is_interactive(agent, args),
        client=agent.client,
        models=(agent.meaning(arguments.split_model(agent, args)[0], os.environ) or "auto",),
        login=login,
        keys_at_limit=keys_at_limit,
    )


def _offer_login(agent: Agent, name: str, config: Path | None, *, ask: bool) -> None:
    """Returns if a user who has no provider wants the agent's own login to pay. Raises `ConfigError` if not."""
    problem = advice.no_provider(locate(config))
    if not agent.login_terms:
        raise ConfigError(problem)
    if not (ask and confirm(f"No provider is set up. Use your {agent.account}, through {agent.title}'s own login?")):
        raise ConfigError(f"{problem}\nOr use your {agent.account}: pointsman run --login {name}")


def _require_checkable(agent: Agent, check: str, args: Sequence[str]) -> None:
    if not check.strip():
        raise click.UsageError("--check needs a command, such as 'pytest -q'.")
    if arguments.is_interactive(agent, args):
        raise click.UsageError(f"--check is for headless runs. Give {agent.title} its task with `{agent.headless[0]}`.")


def _checkpoint(agent: Agent, folder: Path, args: Sequence[str]) -> Checkpoint:
    if word := arguments.first_of(agent.unrepeatable, args):
        raise click.UsageError(
            f"--check must be able to start {agent.title} afresh in this folder, so not with `{word}`."
        )
    try:
        return Checkpoint(folder)
    except GitError as error:
        raise click.UsageError(line(f"--check needs a clean git tree, but {error.message}.")) from None


def _run_checked(
    runner: Runner, check: str, checkpoint: Checkpoint | None, options: LaunchOptions
) -> tuple[int, list[str]]:
    run = CheckedRun(runner, check, say)
    code = run.cheap_first(checkpoint) if checkpoint else run.once("auto", f"you chose the model {options.models[0]}")
    return code, run.report


def _summary(runner: Runner, options: LaunchOptions) -> list[str]:
    try:
        totals = runner.totals()
    except PointsmanError as error:
        return [f"Pointsman has no summary, but `pointsman log` lists the calls. {error.message}"]
    lines = [launch_summary.summary(totals)]
    if options.login and totals.models:
        lines.append(f"  Paid by {_payers(runner, totals)}")
    if options.interactive and totals.calls:  # Agents end by printing a command that would leave the router out.
        lines.append(
            f"To resume on the router, put `pointsman run{' --login' * options.login}` before the agent's command."
        )
    return lines


def _payers(runner: Runner, totals: LaunchTotals) -> str:
    """Returns how many calls the agent's plan paid for, and what the others cost."""
    plan = f"{runner.context.launch.plan_provider}@"
    on_plan = sum(calls for model, calls in totals.models.items() if model.startswith(plan))
    words = f"your {runner.agent.account}: {counted(on_plan, 'call')}"
    if others := sum(totals.models.values()) - on_plan:
        cost = usd(None if totals.unpriced else totals.cost)
        words += f"; your own providers: {counted(others, 'call')}, {cost}"
    return words
