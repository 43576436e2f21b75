"""Loads the compiled part. Its functions are operators of PyTorch, in the namespace `opdock`."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import opdock
import torch
from torch._C._dynamo import eval_frame

_Function = TypeVar("_Function", bound=Callable[..., Any])

_FOLDER = Path(__file__).parent

# The dispatch key of the one device type that PyTorch leaves to others.
KEY = "PrivateUse1"


def _load() -> None:
    built_for = (_FOLDER / "torch-version.txt").read_text("utf-8").strip()
    if built_for != torch.__version__:
        raise ImportError(
            f"opdock-torch was compiled for PyTorch {built_for}, but this is {torch.__version__}. "
            "Compile it again: pip install --force-reinstall --no-deps --no-cache-dir "
            "--no-build-isolation ./frontends/torch"
        )
    if (owner := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise ImportError(
            f"PyTorch has room for one outside device type, and {owner!r} has taken it. Do not "
            "import that package, and set TORCH_DEVICE_BACKEND_AUTOLOAD=0 if it loads by itself."
        )
    # Importing opdock has loaded the libopdock that this needs.
    torch.ops.load_library(_FOLDER / "libopdock_torch.so")


_load()
native = torch.ops.opdock
native_library = torch.library.Library("opdock", "FRAGMENT")


def hidden_from_dynamo(function: _Function) -> _Function:
    """For kernels, which torch.compile would else take for the user's code and try to compile.

    Unlike `torch.compiler.disable`, this does not import the compiler, which takes seconds.
    """
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


class _Operators:
    """opdock's operators on PyTorch's tensors, by name. Each is defined when it is first used."""

    _TYPES = {"tensor": "Tensor", "axis": "int", "axes": "int[]", "ints": "int[]", "enum": "str"}  # noqa: RUF012

    def __init__(self) -> None:
        self._library = torch.library.Library("opdock_operators", "DEF")
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        with self._lock:
            if name not in vars(self):
                self._library.define(self._schema_of(name))
                native.bind_operator(name)
                vars(self)[name] = getattr(torch.ops.opdock_operators, name).default
        return vars(self)[name]

    def _schema_of(self, name: str) -> str:
        entry = json.loads(opdock._core.schema_of(name))
        arguments = [
            f"{self._TYPES.get(each['type'], each['type'])}? {each['name']}=None"
            for each in entry["args"]
        ]
        results = ["Tensor"] * len(entry.get("outputs", ["out"]))
        return f"{name}({', '.join(arguments)}) -> ({', '.join(results)})"


od = _Operators()
