"""Kernel herding (Chen, Welling and Smola, 2010), without replacement.

Exact herding costs rows × (rows + n) kernel values. In blocks, with swap passes and error
feedback, the cost per row is bounded.
"""

from typing import Any

import numpy as np

from evensplit.arrays import Floats
from evensplit.kernels import WIDE, decay_of, kernel_sums
from evensplit.methods.blocks import Block, select_in_blocks
from evensplit.methods.request import Request, Selection
from evensplit.methods.swaps import Picker
from evensplit.spec.methods import Herding

_SWAP_PASSES = 6
_SETTLED = 0.05


def estimated_seconds(rows: int, n: int, width: int, method: Herding) -> float:
    return rows * (rows + n) * (width + 4) * 1e-10 if method.exact else 0.0


def select(request: Request, method: Herding) -> Selection:
    decay = decay_of(method.kernel)
    if method.exact:
        return _select_exactly(request, decay)
    block_rows, landmarks = _effort(*request.points.shape)
    return select_in_blocks(request, decay, block_rows, landmarks, _herd_and_swap)


def _effort(rows: int, width: int) -> tuple[int, int]:
    """Rows in a block, and landmarks."""
    if 32 <= width < WIDE:  # Distances are dear here, and larger blocks gain little.
        return 1024, 192
    # A small table can afford more, and a large one has more to gain from it.
    if rows <= 2**16:
        return 4096, min(768, rows // 64)
    return (3584, 320) if rows < 400_000 else (6144, 768)


def _herd_and_swap(block: Block) -> dict[str, Any]:
    block.picker.herd(block.n)
    return {"iterations": block.n, "swaps": block.picker.swap(_SWAP_PASSES, _SETTLED)}


def _select_exactly(request: Request, decay: float) -> Selection:
    points, aim = request.points.astype(np.float64), request.aim
    data_term: Floats
    if aim is None:
        data_term = kernel_sums(points, points, None, decay) / len(points)
    else:
        data_term = kernel_sums(points, aim.points.astype(np.float64), aim.weights, decay)
    picker = Picker(points, data_term, decay)
    picker.herd(request.n)
    return Selection(picker.chosen, {"iterations": request.n})
