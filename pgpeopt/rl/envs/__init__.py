"""The two tasks of the study that introduced PGPE, as Gymnasium environments."""

from __future__ import annotations

import contextlib

from pgpeopt.rl.envs.physics import PoleBalancing, ShipSteering


def register() -> None:
    """Make ``pgpeopt/PoleBalancing-v0`` and ``pgpeopt/ShipSteering-v0`` known, if Gymnasium is there."""
    with contextlib.suppress(ModuleNotFoundError):
        import gymnasium

        for physics in (PoleBalancing, ShipSteering):
            name = f"pgpeopt/{physics.__name__}-v0"
            if name not in gymnasium.registry:
                gymnasium.register(
                    name,
                    entry_point=f"{__name__}.adapters:SingleEnv",
                    vector_entry_point=f"{__name__}.adapters:BatchEnv",
                    max_episode_steps=physics.horizon,
                    kwargs={"task": physics.__name__},
                )
