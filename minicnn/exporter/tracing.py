"""Recording what a PyTorch module does, with torch.fx, on a private copy in eval mode.

The trace runs on real tensors, not torch.export's fake ones. So it follows whatever `forward` does to its
weights, and it carries on past control flow on data, which lets one refusal name every offending layer.
"""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import fx, nn
from torch.fx.experimental.proxy_tensor import get_proxy_mode, make_fx
from torch.overrides import TorchFunctionMode

from ..errors import MinicnnError

WRAPPERS = (nn.DataParallel, nn.parallel.DistributedDataParallel)


@dataclass(frozen=True)
class Call:
    """One run of a submodule, as positions among the trace's nodes."""

    name: str
    module: nn.Module
    nodes: range
    output: fx.Node | None


def private_copy(module: nn.Module) -> nn.Module:
    """The module on the CPU in eval mode, in float32 unless it is float64. The original is not touched."""
    while isinstance(module, WRAPPERS) or hasattr(module, "_orig_mod"):  # the latter from torch.compile
        module = module.module if isinstance(module, WRAPPERS) else module._orig_mod  # type: ignore[assignment]
    if any(map(nn.parameter.is_lazy, module.parameters())):
        raise MinicnnError("the module has lazy layers without weights; load its checkpoint first")
    # deepcopy refuses computed tensors, which weight_norm and stored activations leave behind.
    computed = (v for m in module.modules() for v in vars(m).values() if isinstance(v, torch.Tensor))
    try:
        module = copy.deepcopy(module, {id(v): v.detach().cpu().clone() for v in computed})
    except (TypeError, RuntimeError) as error:
        raise MinicnnError(f"the module cannot be copied: {error}") from error
    module.eval()
    for child in module.modules():
        if isinstance(child, nn.DataParallel):
            child.device_ids = []
    return module.cpu() if dtype_of(module) == torch.float64 else module.cpu().float()


def dtype_of(module: nn.Module) -> torch.dtype:
    return torch.float64 if any(p.dtype == torch.float64 for p in module.parameters()) else torch.float32


class _OnCpu(TorchFunctionMode):
    """Research code often has `.cuda()` in its `forward`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to:
            args = ["cpu" if isinstance(value, str | torch.device) else value for value in args]
        return func(*args, **{k: "cpu" if k == "device" and v else v for k, v in (kwargs or {}).items()})


@contextmanager
def quietly() -> Iterator[None]:
    """On the CPU, without gradients or warnings, and leaving the caller's random numbers as they were."""
    with torch.no_grad(), torch.random.fork_rng(devices=[]), warnings.catch_warnings(), _OnCpu():
        warnings.simplefilter("ignore")
        yield


def tensors_in(result: Any) -> dict[Any, torch.Tensor]:
    """What `forward` returned, by position or key."""
    if isinstance(result, torch.Tensor):
        return {0: result}
    items = (
        result.items()
        if isinstance(result, Mapping)
        else enumerate(result if isinstance(result, list | tuple) else ())
    )
    return {key: value for key, value in items if isinstance(value, torch.Tensor)}


class _Visible(TorchFunctionMode):
    """Rewrites the calls that the tracer would miss or obscure."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in (torch.Tensor.numpy, torch.Tensor.tolist, torch.Tensor.__array__):
            args[0].sum().item()  # values leave PyTorch here, as they do in `item`, which is recorded
        if func is nn.functional.pad and kwargs.get("mode") == "circular" and len(args[1]) == 2:
            x, (left, right) = args
            if min(left, right) >= 0 and max(left, right) <= x.shape[-1]:  # PyTorch's own way is three copies
                return torch.cat([x[..., x.shape[-1] - left :], x, x[..., :right]], -1)
        return func(*args, **kwargs)


def record(
    module: nn.Module, forward: Callable[[torch.Tensor], Any], x: torch.Tensor
) -> tuple[fx.GraphModule, list[Call]]:
    """The trace of `forward`, and the calls of the module's submodules in the order that they ended."""
    calls: list[Call] = []
    starts: list[int] = []

    def nodes() -> Any:
        return get_proxy_mode().tracer.graph.nodes  # type: ignore[union-attr]

    def leave(name: str, child: nn.Module, inputs: Any, result: Any) -> None:
        output = None
        for tensor in list(tensors_in(result).values())[:1]:
            torch.ops.aten.alias(tensor)  # a new last node, whose argument is the tensor's own node
            output = next(iter(reversed(nodes()))).args[0]
        calls.append(Call(name, child, range(starts.pop(), len(nodes())), output))

    def visible_forward(x: torch.Tensor) -> Any:
        with _Visible():
            return forward(x)

    with ExitStack() as hooks:
        for name, child in module.named_modules():
            if not isinstance(child, torch.jit.ScriptModule):
                hooks.enter_context(child.register_forward_pre_hook(lambda *_: starts.append(len(nodes()))))
                hooks.enter_context(child.register_forward_hook(partial(leave, name)))
        return make_fx(visible_forward, _error_on_data_dependent_ops=False)(x), calls
