"""An ask/tell loop in which each round is a process of its own, as when a measurement takes days.

A round reads the results that have come back, and writes the next recipes to try. All that it knows is in
the checkpoint. Run without arguments, this script plays the laboratory and starts the rounds.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from pgpeopt import PGPE, Integer, Real

SPACE = {
    "celsius": Real(20, 120),
    "minutes": Integer(5, 240, log=True),
    "solvent": ["water", "ethanol", "acetone"],
}
N_ROUNDS, N_FLASKS = 4, 12


def plan(folder: Path) -> None:
    """One round: tell what was measured, and ask what to try."""
    opt = PGPE(space=SPACE, checkpoint=folder / "run.pgpe", warm_start=True, random_state=0)
    if (folder / "results.json").exists():
        results = json.loads((folder / "results.json").read_text())
        opt.tell(results["recipes"], results["yields"])
        (folder / "results.json").unlink()
        print(f"Best yield after {opt.n_evals_} flasks, with {opt.best_params_}: {opt.best_score_:.3f}")
    (folder / "recipes.json").write_text(json.dumps(opt.ask(N_FLASKS)))


def reaction_yield(celsius: float, minutes: int, solvent: str) -> float:
    """Stands in for the laboratory: A turns into the product, which decays, and faster with heat."""
    forming = {"water": 0.01, "ethanol": 0.03, "acetone": 0.02}[solvent] * math.exp((celsius - 70) / 30)
    decaying = 0.004 * math.exp((celsius - 70) / 12)
    return (1 - math.exp(-forming * minutes)) * math.exp(-decaying * minutes)


def laboratory(folder: Path) -> None:
    for _ in range(N_ROUNDS):
        subprocess.run([sys.executable, __file__, str(folder)], check=True)
        recipes = json.loads((folder / "recipes.json").read_text())
        results = {"recipes": recipes, "yields": [reaction_yield(**recipe) for recipe in recipes]}
        (folder / "results.json").write_text(json.dumps(results))
    plan(folder)


if len(sys.argv) > 1:
    plan(Path(sys.argv[1]))
else:
    with tempfile.TemporaryDirectory() as name:
        laboratory(Path(name))
