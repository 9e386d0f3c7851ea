"""ONNX Runtime, as every network here is run."""

from collections.abc import Callable
from functools import cache
from typing import Any

ACCELERATORS = {"CUDAExecutionProvider": {"use_tf32": 0}, "DmlExecutionProvider": {}}


@cache
def _runtime() -> Any:
    """Sessions share one arena, or each shape of block would keep memory of its own."""
    import onnxruntime as runtime  # noqa: PLC0415

    runtime.disable_telemetry_events()
    kinds = runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, runtime.OrtMemType.DEFAULT
    runtime.create_and_register_allocator(runtime.OrtMemoryInfo("Cpu", *kinds), None)
    return runtime


def session_of(graph: bytes) -> Callable[..., Any]:
    """Return the function that runs a graph. Many threads may call it."""
    settings = (runtime := _runtime()).SessionOptions()
    # Blocks run side by side, on the engine's threads.
    settings.intra_op_num_threads, settings.enable_mem_pattern = 1, False
    settings.log_severity_level = 4
    settings.add_session_config_entry("session.use_env_allocators", "1")
    providers = [p for p in ACCELERATORS.items() if p[0] in runtime.get_available_providers()]
    providers.append(("CPUExecutionProvider", {}))
    return runtime.InferenceSession(graph, settings, providers).run
