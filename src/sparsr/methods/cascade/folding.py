"""Folding a stage's basis into its maps, where that spares computing the features."""

from dataclasses import replace

import numpy as np

from sparsr._core.products import aligned_empty, widened
from sparsr.methods.cascade.stage import SPARE, Coder, Description, Stage
from sparsr.methods.cascade.windows import OrientedPatches


class _PatchCoder(Coder):
    """Its basis is empty, and a cell's features are the samples of its oriented patch."""

    def describe(
        self, views: list[OrientedPatches], which: slice, contrast: float, faintest: float = 0.0
    ) -> Description:
        cells = super().describe(views, which, contrast, faintest)
        rows = aligned_empty(len(cells.chosen), len(self.key_basis) + SPARE)
        views[0].gather(which.start + cells.chosen, cells.orientations, rows, 0)
        return cells._replace(features=rows, places=np.arange(len(rows)))


def folded(stage: Stage) -> Stage:
    """A stage that gives the same detail, for restoring only.

    A picture's first stage keeps every axis of its patch but the mean. Maps that take the patch
    itself are then hardly larger, and only the key is left to project.
    """
    coder, (basis, *others) = stage.coder, stage.coder.bases
    if others or len(basis) > coder.features + 1:
        return stage
    plain = _PatchCoder(coder.layout, coder.key_basis, (basis[:, :0],), coder.tree)
    return replace(stage, coder=plain, maps=widened(basis @ stage.maps.astype(np.float32)))
