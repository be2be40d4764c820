"""What every benchmark prints: the hardware, and Markdown tables."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import psutil


def hardware() -> str:
    import torch

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "avalanche-lib"))
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{cpu}, {psutil.cpu_count()} cores, {vectors}{gpu}; Python {platform.python_version()}, {libraries}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
