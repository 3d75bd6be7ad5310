"""The ops that the plug-in runs."""

import os

import torch

from ..torch import load
from . import SETTING, SIMULATED

DTYPES = (torch.bfloat16, torch.float16)

_packages = [] if os.environ[SETTING] == "1" else os.environ[SETTING].split(os.pathsep)
ops = load(*_packages, simulate=os.environ.get(SIMULATED))
