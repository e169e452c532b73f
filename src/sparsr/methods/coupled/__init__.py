"""Coupled dictionaries: code an interpolated patch, and add the detail paired with its atoms.

The *detail* is the sharp image less the interpolated one. A *cell* is the fine samples under one
input sample, and a *context* is a patch with the rim of samples that its feature filters read.
"""

from functools import partial

from sparsr.methods.base import Method
from sparsr.methods.coupled import parameters
from sparsr.methods.coupled.reconstruction import atoms, prepare
from sparsr.methods.coupled.training import train

_coupled = partial(Method, prepare=prepare, train=train, atoms=atoms)

ROMP = _coupled("romp", "regularised OMP on a SimCO dictionary", parameters.RompParameters)
SRKF = _coupled("srkf", "OOMP on a K-SVD dictionary", parameters.SrkfParameters)
ZEYDE = _coupled("zeyde", "OMP on gradients, after Zeyde et al.", parameters.ZeydeParameters)
SCSR = _coupled("scsr", "joint dictionaries, after Yang et al.", parameters.ScsrParameters)
SCDL = _coupled("scdl", "semi-coupled dictionaries, after Wang et al.", parameters.ScdlParameters)
