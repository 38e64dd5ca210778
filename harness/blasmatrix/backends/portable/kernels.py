"""The reductions, and the source text of one variant of their kernel."""

from dataclasses import dataclass
from pathlib import Path

KERNEL = Path(__file__).with_name("reduce.c")
DIALECTS = KERNEL.with_name("dialects.h")
PACK_BYTES = 16
MOST_CONTRIBUTORS = 4096
COUNTER_BYTES = 256
SCRATCH_BYTES = COUNTER_BYTES + MOST_CONTRIBUTORS * 3 * 8  # dnrm2 publishes three doubles
C_TYPES = {4: "float", 8: "double"}


@dataclass(frozen=True)
class Reduction:
    """Sizes are in bytes: 4 is float and 8 is double. `tuned_as` lends its tuning."""

    operation: str
    real: int
    sum: int
    result: int
    tuned_as: str
    width: int = 1

    @property
    def operands(self) -> int:
        return 2 if self.operation == "DOT" else 1

    def tuning_key(self, contiguous: bool) -> str:
        return self.tuned_as if contiguous else f"{self.tuned_as} strided"


REDUCTIONS = {
    "sdot": Reduction("DOT", 4, 4, 4, "sdot"),
    "ddot": Reduction("DOT", 8, 8, 8, "ddot"),
    "sdsdot": Reduction("DOT", 4, 8, 4, "sdsdot"),
    "dsdot": Reduction("DOT", 4, 8, 8, "sdsdot"),
    "sasum": Reduction("ASUM", 4, 4, 4, "sasum"),
    "dasum": Reduction("ASUM", 8, 8, 8, "dasum"),
    "scasum": Reduction("ASUM", 4, 4, 4, "sasum", width=2),
    "dzasum": Reduction("ASUM", 8, 8, 8, "dasum", width=2),
    "snrm2": Reduction("NRM2", 4, 8, 4, "snrm2"),
    "dnrm2": Reduction("NRM2", 8, 8, 8, "dnrm2"),
    "scnrm2": Reduction("NRM2", 4, 8, 4, "snrm2", width=2),
    "dznrm2": Reduction("NRM2", 8, 8, 8, "dnrm2", width=2),
}


@dataclass(frozen=True)
class KernelVariant:
    """Everything that is fixed when a kernel is compiled."""

    reduction: Reduction
    contiguous: bool
    group_size: int
    unroll: int
    local_memory: bool
    chunked: bool

    def source(self, kernel: Path = KERNEL) -> str:
        reduction = self.reduction
        defines = {
            reduction.operation: 1,
            "Real": C_TYPES[reduction.real],
            "Sum": C_TYPES[reduction.sum],
            "Result": C_TYPES[reduction.result],
            "REAL_BYTES": reduction.real,
            "SUM_BYTES": reduction.sum,
            "RESULT_BYTES": reduction.result,
            "WIDTH": reduction.width,
            "CONTIGUOUS": int(self.contiguous),
            "GROUP_SIZE": self.group_size,
            "UNROLL": self.unroll,
            "LOCAL_MEMORY": int(self.local_memory),
            "CHUNKED": int(self.chunked),
            "COUNTER_BYTES": COUNTER_BYTES,
        }
        lines = [f"#define {name} {value}" for name, value in defines.items()]
        text = kernel.read_text("utf-8-sig", errors="replace")
        return "\n".join([*lines, DIALECTS.read_text(), "#line 1", text])
