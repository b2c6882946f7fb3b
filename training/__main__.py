"""`python -m training train DATA` and `python -m training evaluate DATA`."""

import json
from pathlib import Path
from unittest import mock

import click
import platformdirs
import torch

from pointsman import Router
from pointsman.judge import builtin
from pointsman.judge.builtin.network import Network
from pointsman.terms import TIERS
from training import corpus, folds, scores, teacher
from training.calibration import Calibration
from training.fitting import Trainer

ONE_MODEL_PER_TIER = {
    "providers": {"lab": {"base_url": "http://127.0.0.1:1/v1", "dialect": "chat"}},
    "models": [f"lab@{tier}" for tier in TIERS],
    "model_tag": {f"lab@{tier}": tier for tier in TIERS},
}

data_argument = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
cache_option = click.option(
    "--cache",
    type=Path,
    default=platformdirs.user_cache_path("pointsman-training"),
    help="Where the teacher's vectors are kept.",
)


@click.group()
def main() -> None:
    """DATA is the folder of routing data that docs/judge.md describes."""
    torch.set_num_threads(1)  # Sums over several threads would differ from run to run.


@main.command()
@data_argument
@cache_option
@click.option("--out", type=Path, default=builtin.WEIGHTS, help="By default, the package's own weights file.")
def train(data: Path, cache: Path, out: Path) -> None:
    """Calibrate on left-out sources, then train on everything."""
    trainer = Trainer(corpus.load(data), teacher.lexicon(cache))
    calibration = folds.calibration(folds.cross_train(trainer, folds.by_source))
    calibration.apply(trainer.fit(trainer.examples)).save(out)
    click.echo(f"Wrote {out} with {calibration}")


@main.command()
@data_argument
@cache_option
@click.option("--predictions", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Save them here.")
def evaluate(data: Path, cache: Path, predictions: Path | None) -> None:
    """Route every example with a judge that was trained without its source, then without its group."""
    trainer = Trainer(corpus.load(data), teacher.lexicon(cache))
    by_source = folds.cross_train(trainer, folds.by_source)
    calibration = folds.calibration(by_source)
    click.echo(calibration)
    for name, trained in (("sources", by_source), ("groups", folds.cross_train(trainer, folds.by_group))):
        results = [result for fold in trained for result in route(fold, calibration)]
        click.echo("\n".join([f"# Whole {name} left out", *scores.report(results), ""]))
        if predictions:
            lines = [_prediction(result) for result in results if result[0].file != corpus.OWN]
            (predictions / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


def route(fold: folds.Fold, calibration: Calibration) -> list[scores.Result]:
    network = Network(calibration.apply(fold.weights))
    with mock.patch.object(builtin, "_network", lambda: network), Router.load(ONE_MODEL_PER_TIER) as router:
        return [
            (one, router.decide(corpus.request(one.row)), builtin.judge(one.signals, one.wording))
            for one in fold.left_out
        ]


def _prediction(result: scores.Result) -> str:
    example, decision, _ = result
    answers = {"kind": decision.kind, "tier": decision.tier, "score": decision.need}
    return json.dumps({"file": example.file, "id": example.row["id"], **answers}) + "\n"


if __name__ == "__main__":
    main()
