"""PyTorch's tensors as NumPy's arrays. PyTorch is never imported to find out."""

import sys
from typing import Any


def is_loaded(value: Any, module: str, name: str) -> bool:
    """Whether `value` is a `module.name`, which it cannot be unless that module is loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: Any) -> bool:
    return is_loaded(value, "torch", "Tensor")


def to_numpy(values: Any) -> Any:
    """A tensor as an array, a list of tensors as a list of arrays, and all else as it is."""
    if isinstance(values, list | tuple) and values and _starts_with_tensor(values):
        return [to_numpy(each) for each in values]
    if not is_tensor(values):
        return values
    tensor = values.detach().to_dense()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    array = tensor.numpy(force=True)
    return array if array.ndim else array[()]


def _starts_with_tensor(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return is_tensor(values)
