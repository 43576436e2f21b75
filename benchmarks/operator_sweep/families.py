"""All cases by family, and the operators that have none."""

import ctypes
import itertools
from pathlib import Path

import onnx
from opdock_library import Library

from operator_sweep import elementwise, layers, movement, patterns, reductions

FAMILIES = {
    "elementwise": elementwise.ELEMENTWISE,
    "logic": elementwise.LOGIC,
    "casts": elementwise.CASTS,
    "quantization": elementwise.QUANTIZATION,
    "random": elementwise.RANDOM,
    "reductions": reductions.REDUCTIONS,
    "normalization": reductions.NORMALIZATION,
    "losses": reductions.LOSSES,
    "order": reductions.ORDER,
    "movement": movement.MOVEMENT,
    "indexing": movement.INDEXING,
    "constants": movement.CONSTANTS,
    "products": layers.PRODUCTS,
    "convolutions": layers.CONVOLUTIONS,
    "pooling": layers.POOLING,
    "resampling": layers.RESAMPLING,
    "boxes": layers.BOXES,
    "signal": layers.SIGNAL,
    "layers": layers.LAYERS,
    "patterns": patterns.PATTERNS,
}

# The reason, and the operators that it holds for.
NOT_TIMED = {
    "they read no element, so only the call from Python would be timed": "Shape Size",
    "their time is that of their bodies; control_flow.py times the rounds": "If Loop Scan",
    "they work on sequences or optionals": "ConcatFromSequence Optional OptionalGetElement "
    "OptionalHasElement SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
    "SequenceLength SequenceMap SplitToSequence",
    "they work on text": "RegexFullMatch StringConcat StringNormalizer StringSplit TfIdfVectorizer",
}


def operators_without_case(build: Path) -> list[str]:
    """Those of the default domain that opdock supports, and that no reason excuses."""
    name_at = Library(build).api.od_onnx_supported_operator
    name_at.restype = ctypes.c_char_p
    since = ctypes.byref(ctypes.c_int64())
    names = itertools.takewhile(bool, (name_at(index, since) for index in itertools.count()))
    supported = {name.decode() for name in names if onnx.defs.has(name.decode())}
    timed = {case.operator for cases in FAMILIES.values() for case in cases}
    return sorted(supported - timed - set(" ".join(NOT_TIMED.values()).split()))
