"""The descriptors of one matmul, and the algorithms that cuBLASLt has for it."""

import ctypes
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from blasmatrix.backends._cublaslt import api
from blasmatrix.backends._cublaslt.description import Attributes, Description, Value
from blasmatrix.dispatch.prototype import Native
from blasmatrix.routines.matmul import FIRST_OFFERED, TUNING

# The values of `TUNING`.
Configuration = tuple[int, ...]
MOST_OFFERS, _MOST_LISTED = 64, 1024
# So many configurations are tried for each that is wanted. Most are not supported.
_TRIES = 6
_SPLITS = (2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12, 16, 32)
_STAGE = 64
_CLUSTERS = (0, 2, 3, 4, 5, 6, 7, 8, 9)
_REDUCTIONS = (1, 2, 4)


class StatusError(Exception):
    """A function of the library has returned a status."""

    def __init__(self, status: int) -> None:
        self.status = status


class Algorithm(NamedTuple):
    """A configured algorithm at an address, which lasts for as long as its `owner` does."""

    address: int
    workspace_bytes: int
    owner: object


class Problem:
    """One description's descriptors. Call `create` first, and `close` in the end."""

    def __init__(self, functions: Mapping[str, Native], handle: int, about: Description) -> None:
        self._functions, self._handle, self.description = functions, handle, about
        self._made = ExitStack()
        self._word = ctypes.c_int64()
        self._address = ctypes.addressof(self._word)
        self.operation = 0
        self.layouts: list[int] = []

    def create(self) -> None:
        about = self.description
        self.operation = self._new("MatmulDesc", about.attributes, about.compute, about.scale_type)
        for layout in about.layouts[: 3 if about.in_place else 4]:
            self.layouts.append(self._new("MatrixLayout", layout.attributes, *layout[:4]))
        if about.in_place:
            self.layouts.append(self.layouts[-1])

    def close(self) -> None:
        self._made.close()

    @cached_property
    def offers(self) -> dict[Configuration, Algorithm]:
        """What the heuristic offers, best first."""
        wishes: list[tuple[str, Value]] = [
            (f"MATMUL_PREF_MIN_ALIGNMENT_{name}_BYTES", alignment)
            for name, alignment in self._alignments.items()
        ]
        wishes.append(("MATMUL_PREF_MAX_WORKSPACE_BYTES", self.description.workspace_bytes))
        preference = self._new("MatmulPreference", tuple(wishes))
        results, count = ctypes.create_string_buffer(MOST_OFFERS * api.RESULT_BYTES), ctypes.c_int()
        first = ctypes.addressof(results)
        asked = (*self._problem, preference, MOST_OFFERS, first, ctypes.addressof(count))
        self._call("MatmulAlgoGetHeuristic", *asked)
        found: dict[Configuration, Algorithm] = {}
        for address in range(first, first + count.value * api.RESULT_BYTES, api.RESULT_BYTES):
            if not ctypes.c_int.from_address(address + api.STATE_AT).value:
                found.setdefault(self._configuration(address), _algorithm(address, results))
        return found

    def offered(self, configuration: Configuration) -> Algorithm | None:
        if configuration[0] == FIRST_OFFERED:
            return next(iter(self.offers.values()), None)
        return self.offers.get(configuration)

    def supported(self, configuration: Configuration) -> Algorithm | None:
        """The algorithm, if both its capabilities and the library's own check allow it."""
        try:
            algorithm = self._initialised(configuration[0])
            for name, value in zip(TUNING[1:], configuration[1:], strict=True):
                self._set("MatmulAlgoConfig", algorithm.address, api.CONFIGURATION[name], value)
            self._call("MatmulAlgoCheck", *self._problem, algorithm.address, algorithm.address)
            capable = all(self._capabilities_allow(algorithm.address))
        except StatusError as error:
            if error.status not in api.DECLINING:
                raise
            return None
        algorithm = _algorithm(algorithm.address, algorithm.owner)
        fits = algorithm.workspace_bytes <= self.description.workspace_bytes
        return algorithm if capable and fits else None

    def others(self, count: int, chance: Random) -> list[Configuration]:
        """Supported configurations that are not offered: most differ from an offer in one way."""
        found: list[Configuration] = []
        for _ in range(_TRIES * count if self.offers else 0):
            with suppress(StatusError):
                new = self._drawn(chance)
                if new not in self.offers and new not in found and self.supported(new):
                    found.append(new)
            if len(found) == count:
                break
        return found

    def _drawn(self, chance: Random) -> Configuration:
        if chance.random() < 0.6:
            values = dict(zip(TUNING, chance.choice(list(self.offers)), strict=True))
            ways = self._ways(values["algorithm"], chance)
            values |= chance.choice([*ways, ways[0], ways[0]])
        else:
            values = dict.fromkeys(TUNING, 0) | {"algorithm": chance.choice(self._ids)}
            for way in self._ways(values["algorithm"], chance)[:-1]:
                values |= way
        return tuple(values.values())

    def _ways(self, number: int, chance: Random) -> list[dict[str, int]]:
        """A choice for each part of an algorithm's configuration: its split first, cluster last."""
        algorithm = self._initialised(number)

        def listed(name: str) -> list[int]:
            return self._capability(algorithm.address, name) or [0]

        split = {"splits": 1, "reduction": 0}
        schemes = [each for each in _REDUCTIONS if each & listed("REDUCTION_SCHEME_MASK")[0]]
        if listed("SPLITK_SUPPORT")[0] and schemes and chance.random() < 0.7:
            split = {"splits": self._splits(chance), "reduction": chance.choice(schemes)}
        return [
            split,
            {"tile": chance.choice(listed("TILE_IDS"))},
            {"stages": chance.choice(listed("STAGES_IDS"))},
            {"swizzle": chance.randint(0, min(listed("CTA_SWIZZLING_SUPPORT")[0], 1))},
            {"option": chance.randint(0, listed("CUSTOM_OPTION_MAX")[0])},
            {"cluster": chance.choice(_CLUSTERS)},
        ]

    def _splits(self, chance: Random) -> int:
        """No part is empty. Where it can be, most are whole stages with some terms left over."""
        k = self.description.k
        possible = [count for count in _SPLITS if count <= k] or [1]
        uneven = [count for count in possible if k % count and k // count % _STAGE == 0]
        return chance.choice(uneven if uneven and chance.random() < 0.8 else possible)

    def _capabilities_allow(self, algorithm: int) -> Iterator[bool]:
        """What the library's check need not look at. The header names alignment."""
        about = self.description
        attributes = {name: _number(value) for name, value in about.attributes}

        def capability(name: str) -> int:
            return self._capability(algorithm, name)[0]

        for name, alignment in self._alignments.items():
            yield alignment >= capability(f"MIN_ALIGNMENT_{name}_BYTES")
        # No capability speaks of the bias, which a kernel reads as it does a column of C.
        yield (
            attributes.get("MATMUL_DESC_BIAS_POINTER", 0) % capability("MIN_ALIGNMENT_C_BYTES") == 0
        )
        epilogue = attributes["MATMUL_DESC_EPILOGUE"] & ~1  # The lowest bit stands for none.
        yield capability("EPILOGUE_MASK") & epilogue == epilogue
        yield bool(capability("POINTER_MODE_MASK") >> attributes["MATMUL_DESC_POINTER_MODE"] & 1)
        yield about.in_place or bool(capability("OUT_OF_PLACE_RESULT_SUPPORT"))
        single = "MATRIX_LAYOUT_BATCH_COUNT" not in dict(about.layouts[0].attributes)
        yield single or bool(capability("STRIDED_BATCH_SUPPORT"))

    @property
    def _alignments(self) -> dict[str, int]:
        """Of each matrix. As the header has it, that covers its address and its strides."""
        matrices = zip("ABCD", self.description.addresses, self.description.layouts, strict=True)
        return {name: math.gcd(int(at), layout.alignment) for name, at, layout in matrices}

    @property
    def _problem(self) -> tuple[int, ...]:
        return self._handle, self.operation, *self.layouts

    @cached_property
    def _ids(self) -> list[int]:
        ids, count = (ctypes.c_int * _MOST_LISTED)(), ctypes.c_int()
        asked = _MOST_LISTED, ctypes.addressof(ids), ctypes.addressof(count)
        self._call("MatmulAlgoGetIds", self._handle, *self.description.types, *asked)
        return ids[: count.value] or [each[0] for each in self.offers]

    def _initialised(self, number: int) -> Algorithm:
        result = ctypes.create_string_buffer(api.RESULT_BYTES)
        address = ctypes.addressof(result)
        self._call("MatmulAlgoInit", self._handle, *self.description.types, number, address)
        return Algorithm(address, 0, result)

    def _configuration(self, algorithm: int) -> Configuration:
        values, get = [], self._functions["MatmulAlgoConfigGetAttribute"]
        for name in TUNING:
            number, ctype = api.ATTRIBUTES[api.CONFIGURATION[name]]
            self._word.value = 0
            if status := get(algorithm, number, self._address, api.BYTES[ctype], 0):
                raise StatusError(status)
            values.append(ctypes.c_int32(self._word.value).value)
        return tuple(values)

    def _capability(self, algorithm: int, name: str) -> list[int]:
        """One number, or a list of ids."""
        number, size = api.ATTRIBUTES[f"ALGO_CAP_{name}"][0], 4
        if name.endswith("_IDS"):
            self._call("MatmulAlgoCapGetAttribute", algorithm, number, 0, 0, self._address)
            size = self._word.value
        values = (ctypes.c_int * (size // 4))()
        if size:
            asked = ctypes.addressof(values), size, self._address
            self._call("MatmulAlgoCapGetAttribute", algorithm, number, *asked)
        return values[:]

    def _new(self, kind: str, attributes: Attributes, *arguments: Any) -> int:
        self._call(f"{kind}Create", self._address, *arguments)
        made = self._word.value
        self._made.callback(self._functions[f"{kind}Destroy"], made)
        for name, value in attributes:
            self._set(kind, made, name, value)
        return made

    def _set(self, kind: str, target: int, name: str, value: Value) -> None:
        """A narrower value is the start of the word, since NVIDIA's hosts are little-endian."""
        number, ctype = api.ATTRIBUTES[name]
        self._word.value = _number(value)
        self._call(f"{kind}SetAttribute", target, number, self._address, api.BYTES[ctype])

    def _call(self, name: str, *arguments: Value) -> None:
        if status := self._functions[name](*map(_number, arguments)):
            raise StatusError(status)


def _number(value: Value) -> int:
    return api.CONSTANTS[value] if isinstance(value, str) else value


def _algorithm(result: int, owner: object) -> Algorithm:
    return Algorithm(result, ctypes.c_size_t.from_address(result + api.WORKSPACE_AT).value, owner)
