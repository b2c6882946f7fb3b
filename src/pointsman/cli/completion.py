"""`pointsman completion`."""

import click


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script for shell completion. Load it from your shell's start-up file:

    \b
      bash   eval "$(pointsman completion bash)"
      zsh    eval "$(pointsman completion zsh)"     (after compinit)
      fish   pointsman completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    kind = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    click.echo(kind(context.find_root().command, {}, "pointsman", "_POINTSMAN_COMPLETE").source())
