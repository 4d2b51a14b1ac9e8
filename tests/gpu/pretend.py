"""A stand-in for a GPU, which finds tensors that are on the wrong device.

All arithmetic runs on the CPU. It only remembers which storages were asked to be on "cuda".
"""

import contextlib
import weakref
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from dualnet.runtime.hardware import Hardware

CUDA, CPU = torch.device("cuda"), torch.device("cpu")
COPIES = {"copy_", "_foreach_copy_", "__set__", "_has_compatible_shallow_copy_type"}
# An optimiser asks C++ where its parameters are, which this cannot answer.
OPTIMISERS = {"_fused_adamw_", "_fused_sgd_", "_foreach_sub_"}


class MixedDevices(AssertionError):
    pass


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self._storages = weakref.WeakSet()

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = getattr(function, "__name__", ""), options or {}
        tensors = _tensors([arguments, options])
        is_there = any(map(self._holds, tensors))
        if name == "__get__" and function.__self__ is Tensor.device:
            return CUDA if is_there else CPU
        if name == "__get__" and function.__self__ is Tensor.is_cuda:
            return is_there
        if name in COPIES or name == "_parse_to":
            return function(*arguments, **options)
        if name in ("to", "cpu", "as_tensor") and isinstance(arguments[0], Tensor):
            return self._move(function, arguments, options)
        if is_there and name not in OPTIMISERS:
            self._check(name, arguments, tensors)
        is_there = _is_cuda(options["device"]) if options.get("device") else is_there
        result = function(*arguments, **tree_map(_on_cpu, options))
        if is_there:
            self._storages.update(each.untyped_storage() for each in _tensors(result))
        return result

    def _holds(self, tensor):
        return tensor.untyped_storage() in self._storages

    def _check(self, name, arguments, tensors):
        is_indexed = name in ("__getitem__", "__setitem__") and self._holds(arguments[0])
        strays = [it for it in tensors if it.dim() and not self._holds(it) and not is_indexed]
        if strays or name in ("numpy", "__array__"):
            raise MixedDevices(f"{name} got a tensor of the wrong device")

    def _move(self, function, arguments, options):
        tensor, *rest = arguments
        places = [it for it in (*rest, *options.values()) if isinstance(it, str | torch.device)]
        stays = self._holds(tensor) and function is not Tensor.cpu
        goes = _is_cuda(places[0]) if places else stays
        moved = function(tensor, *map(_on_cpu, rest), **tree_map(_on_cpu, options))
        moved = moved if goes == self._holds(tensor) else moved.clone()
        if goes:
            self._storages.add(moved.untyped_storage())
        return moved


@contextlib.contextmanager
def pretend_gpu():
    with mock.patch.object(torch.cuda, "Event"), PretendGpu():
        yield Hardware(CUDA, bf16=False)


def _tensors(values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def _is_cuda(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def _on_cpu(value):
    return CPU if _is_cuda(value) else value
