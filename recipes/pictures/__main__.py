"""Fit both rules, and judge each on every quarter of the scenes by a fit to the others."""

import sys
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

import numpy as np

from recipes.pictures import blur, grain
from recipes.pictures.scenes import scenes
from sparsr._core.types import Array
from sparsr.estimate.rule import FOLDER

_FOLDS = 4


def examples(recipe: ModuleType, views: list[list[Array]]) -> list[Array]:
    """Each example's scene, features, outputs and class."""
    rng, rows = np.random.default_rng(0), []
    for index in range(recipe.EXAMPLES):
        turn, scene = divmod(index, len(views))
        if found := recipe.example(views[scene][turn % len(views[scene])], rng):
            rows.append((scene, *found))
    return [np.array(column) for column in zip(*rows, strict=True)]


def rebuild(recipe: ModuleType, scene: Array, *columns: Array) -> None:
    answers = np.zeros(columns[1].shape)
    for held_out in (scene % _FOLDS == fold for fold in range(_FOLDS)):
        rule = recipe.fit(*(column[~held_out] for column in columns))
        answers[held_out] = rule(columns[0][held_out])
    recipe.report(answers, *columns[1:])
    arrays = {name: own.astype(np.float32) for name, own in asdict(recipe.fit(*columns)).items()}
    arrays["answers"] = arrays["answers"].astype(np.float16)
    np.savez_compressed(FOLDER / f"{recipe.__name__.rpartition('.')[2]}.npz", **arrays)


if __name__ == "__main__":
    views = scenes(Path(sys.argv[1]), np.random.default_rng(0))
    for recipe in (blur, grain):
        rebuild(recipe, *examples(recipe, views))
