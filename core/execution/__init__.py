"""A schedule, really run: a tiny transformer and a batched sampler. Only this part needs NumPy."""

from batchlab.core.execution.ragged import RaggedBatch, ragged_batch
from batchlab.core.execution.runner import EXECUTABLE_SIZE, Execution, can_execute, execute
from batchlab.core.execution.sampler import Sampling

__all__ = [
    "EXECUTABLE_SIZE",
    "Execution",
    "RaggedBatch",
    "Sampling",
    "can_execute",
    "execute",
    "ragged_batch",
]
