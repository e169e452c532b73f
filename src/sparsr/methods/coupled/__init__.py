"""Coupled dictionaries: code an interpolated patch, and add the detail that its atoms stand for."""

from sparsr.methods.base import Method
from sparsr.methods.coupled.parameters import (
    RompParameters,
    ScdlParameters,
    ScsrParameters,
    SrkfParameters,
    ZeydeParameters,
)
from sparsr.methods.coupled.restorer import prepare
from sparsr.methods.coupled.training import train

ROMP = Method("romp", "regularised OMP on a SimCO dictionary", RompParameters, prepare, train)
SRKF = Method("srkf", "OOMP on a K-SVD dictionary", SrkfParameters, prepare, train)
ZEYDE = Method("zeyde", "OMP on gradients, after Zeyde et al.", ZeydeParameters, prepare, train)
SCSR = Method("scsr", "joint dictionaries, after Yang et al.", ScsrParameters, prepare, train)
SCDL = Method(
    "scdl", "semi-coupled dictionaries, after Wang et al.", ScdlParameters, prepare, train
)
