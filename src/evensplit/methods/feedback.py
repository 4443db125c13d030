"""What finished blocks have chosen too much or too little of, as a potential for the next."""

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.kernels import kernel_matrix, kernel_tiles
from evensplit.methods.landmarks import Landmarks

_BAND_EDGES = (0.02, 0.1, 0.3, 0.6, 0.8, 0.9, 0.96, 0.99, 0.997)
_BAND_GAIN = 0.7
_SAMPLE_ROWS = 8000
_DRAWN = 6
"""Candidates for each landmark."""


def spread_landmarks(
    points: Floats, count: int, decay: float, rng: np.random.Generator
) -> Landmarks:
    """Half by chance, and half in proportion to their squared distance from those."""
    drawn = points[rng.choice(len(points), min(_DRAWN * count, len(points)), replace=False)]
    first, others = np.split(drawn, [count // 2 + 1])
    squares = kernel_matrix(others, first, 0.0).max(axis=1) ** 2
    second = others[np.argsort(-squares / rng.exponential(size=len(others)))[: count // 2]]
    return Landmarks.of(np.vstack([first, second]), count, decay, rng)


class Feedback:
    """The error at a few landmarks."""

    def __init__(self, landmarks: Landmarks) -> None:
        self.landmarks = landmarks
        self.error = np.zeros(len(landmarks.points))

    def add(self, points: Floats, weights: Floats) -> None:
        self.error += self.landmarks.sums(points, np.zeros(len(points), int), 1, weights)[0]

    def survey(self, points: Floats) -> tuple[Floats, Floats]:
        """The error's potential at `points`, and the mean of what `add` would add for them."""
        landmarks, whitening = self.landmarks, self.landmarks.whitening
        coefficients = whitening @ (self.error.astype(whitening.dtype) @ whitening)
        potential, total = np.empty(len(points), points.dtype), np.zeros_like(self.error)
        for tile, values in kernel_tiles(points, landmarks.points, landmarks.decay):
            potential[tile] = values @ coefficients
            total += np.ones(len(values), values.dtype) @ values
        return potential, total / len(points) - landmarks.typical


class Bands:
    """The error in bands of distance from the centre.

    Every block shuns the table's outermost rows, where no landmark lies. That bias is slight, but
    it is the same in every chunk, and so it adds up on a large table.
    """

    def __init__(self, points: Floats, landmarks: Landmarks) -> None:
        sample = points[:: -(-len(points) // _SAMPLE_ROWS)]
        self._centre = sample.mean(axis=0)
        self._edges = np.quantile(self._squares(sample), _BAND_EDGES)
        self._potentials = np.zeros(len(_BAND_EDGES) + 1)
        # A potential of about the kernel's fall between neighbours decides a pick.
        nearest = kernel_matrix(sample[:128], landmarks.points, landmarks.decay).max(axis=1)
        self._step = _BAND_GAIN * ((landmarks.decay > 0) - float(np.median(nearest)))

    def _squares(self, points: Floats) -> Floats:
        offsets = points - self._centre
        squares: Floats = np.einsum("ij,ij->i", offsets, offsets)
        return squares

    def of(self, points: Floats) -> Ints:
        return np.searchsorted(self._edges, self._squares(points))

    def potential(self, bands: Ints) -> Floats:
        return self._potentials[bands]

    def add(self, bands: Ints, chosen: Ints) -> None:
        usual = len(bands) * np.diff([0, *_BAND_EDGES, 1])
        rows, picks = (np.bincount(each, minlength=len(usual)) for each in (bands, bands[chosen]))
        surplus = picks - rows * len(chosen) / len(bands)
        self._potentials += self._step * surplus / (np.maximum(rows, usual) + 3)
