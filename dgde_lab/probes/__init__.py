"""Measurements that work on any model: tensors in, tensors out."""

from dgde_lab.probes.decay import Decay, decay_rate
from dgde_lab.probes.memory import saved_bytes
from dgde_lab.probes.sensitivity import sensitivity
from dgde_lab.probes.smoothing import dirichlet_energy
from dgde_lab.probes.spectrum import amplification

__all__ = ["Decay", "amplification", "decay_rate", "dirichlet_energy", "saved_bytes", "sensitivity"]
