"""The CUDA and HIP forms compile. This needs the vendor's run-time compiler, but no GPU."""

import json
import subprocess
import sys
from ctypes.util import find_library
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest

from blasmatrix import queues
from blasmatrix.backends.portable.kernels import REDUCTIONS, KernelVariant


@pytest.mark.parametrize(
    ("compiler", "option"),
    [
        ("nvrtc", "-arch=sm_80"),
        ("nvrtc", "-arch=sm_90"),
        ("hiprtc", "--offload-arch=gfx90a"),
        ("hiprtc", "--offload-arch=gfx1100"),
    ],
)
def test_every_routine_and_every_option_compiles(compiler, option):
    if not find_library(compiler):
        pytest.skip(f"lib{compiler} is not on the library path")
    plain = KernelVariant(REDUCTIONS["sdot"], True, 256, 2, True, False)
    changes = [{}, {"contiguous": False}, {"local_memory": False}, {}, {}]
    sources = [
        replace(plain, reduction=reduction, **change).source()
        for reduction, change in zip(REDUCTIONS.values(), cycle(changes))
    ]
    sources.append(Path(queues.__file__).with_name("tiles.cu").read_text())
    broken = plain.source().replace("BARRIER();", "undefined_name;")
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), compiler, option]
    output = subprocess.check_output(command, input=json.dumps([*sources, broken]), text=True)
    *errors, planted = json.loads(output)
    assert errors == [None] * len(sources)
    assert "undefined_name" in planted
