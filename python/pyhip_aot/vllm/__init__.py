"""The plug-in for vLLM. It does nothing unless PYHIP_AOT_VLLM is set.

That is 1 for the stock package, or the paths of packages with colons between them.
"""

import os

SETTING = "PYHIP_AOT_VLLM"
SIMULATED = "PYHIP_AOT_VLLM_SIMULATE"  # a target, for vLLM's CPU platform


def register() -> None:
    """vLLM calls this in each of its processes."""
    if os.environ.get(SETTING, "") in ("", "0"):
        return
    from vllm import envs

    if envs.VLLM_BATCH_INVARIANT:
        raise ValueError(f"{SETTING} and VLLM_BATCH_INVARIANT cannot both be set")
    # Which puts it in the key of vLLM's cache of compiled graphs.
    envs.environment_variables[SETTING] = lambda: os.environ.get(SETTING)

    from . import attention, experts, linear, norms

    for part in (attention, experts, linear, norms):
        part.register()
