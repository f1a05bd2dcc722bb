"""The rules that turn a row of the pipeline into a verdict."""

from itertools import repeat
from math import inf, isfinite, prod

import numpy as np

from ..backends import Backend
from ..batches import run_batch
from ..graph import Array
from ..modelfile import ModelFile
from .normalise import RunningStatistics
from .pipeline import Pipeline
from .prediction import NO_CLASSES, UNFAMILIAR, Prediction
from .sensors import DEAD, STUCK, Failures, SensorCheck

DEAD_SWING = 0.05  # peak to peak, in training standard deviations: what is left is the ADC's own noise


class Judge:
    """Gives verdicts on windows of raw samples. It keeps no state, so threads may share it."""

    def __init__(self, contents: ModelFile, backend: Backend) -> None:
        metadata, declared = contents.metadata, contents.metadata.normalisation
        *leading, length = contents.graph.input_shape
        channels = prod(leading)
        # Only "window" takes the offset out, so only its std is a level of vibration.
        usual_level = declared.std if declared.kind == "window" and declared.std else 0
        self.check = SensorCheck(channels, length, DEAD_SWING * np.broadcast_to(usual_level, channels))
        self._pipeline = pipeline = Pipeline(contents, self.check)
        self._runner = backend.runner(pipeline.graph, pipeline.signal)

        self.sensors = metadata.channels or tuple(map(str, range(channels)))
        self.classes = metadata.classes or tuple(map(str, range(pipeline.probabilities.stop)))
        healthy = metadata.healthy_class
        self._is_fault = [None if healthy is None else name != healthy for name in self.classes]
        self._threshold = metadata.familiarity.threshold if metadata.familiarity else inf
        self._tolerated = {DEAD, STUCK} if metadata.tolerates_dead_sensors else set()
        self._declared = declared
        self._is_running = declared.kind == "running"
        silence = declared.mean if declared.kind == "fixed" and declared.mean else 0
        self._silence = np.broadcast_to(silence, channels)  # the samples that normalise to zero

    def predict(self, window: Array) -> Prediction:
        """The verdict on one C-ordered float32 window."""
        if self._is_running:
            return self.predict_running(window, RunningStatistics(self._declared, len(self.sensors)))
        return self._verdict(window, self._runner.one(window), None)

    def predict_many(
        self, windows: Array, threads: int = 1, failures: list[Failures] | None = None
    ) -> list[Prediction]:
        """`predict` for each window. Give `failures` if the sensors were checked before a filter."""
        if self._is_running:
            return [self.predict(np.ascontiguousarray(window, np.float32)) for window in windows]
        rows = run_batch(self._runner, windows, self._pipeline.graph.output_shape, threads)
        return list(map(self._verdict, windows, rows, failures or repeat(None)))

    def predict_running(
        self, window: Array, running: RunningStatistics, failures: Failures | None = None
    ) -> Prediction:
        """The verdict of a model with running normalisation, whose memory the caller keeps."""
        samples = window.reshape(self.check.shape)
        failures = (failures or {}) | self.check.examine(samples)
        signal, statistics = running.normalise(samples, failures)
        signal = signal.reshape(window.shape)
        prediction = self._verdict(signal, self._runner.one(signal), failures)
        prediction.offsets, prediction.levels = statistics.tolist()
        return prediction

    def _verdict(self, window: Array, row: Array, failures: Failures | None) -> Prediction:
        values = row.tolist()
        if failures is None and values[-1] <= 0:
            failures = self.check.examine(self._samples(window))
        if failures or not isfinite(sum(values)):
            return self._verdict_despite(window, values, failures or {})
        return self._read(row, values)

    def _read(self, row: Array, values: list[float]) -> Prediction:
        """The verdict in a row, taking the sensors as sound."""
        at = self._pipeline
        label = is_fault = reason = None
        confidence = 0.0
        distance = None if at.distance is None else values[at.distance]
        if distance is not None and distance > self._threshold:
            reason = UNFAMILIAR
        elif self.classes:
            confidence = max(values[at.probabilities])
            best = values.index(confidence)
            label, is_fault = self.classes[best], self._is_fault[best]
        else:
            reason = NO_CLASSES
        # By position: keywords would add a microsecond.
        return Prediction(
            label, confidence, is_fault, reason, {}, row[at.probabilities], row[at.outputs], distance,
            values[at.offsets], values[at.levels],
        )  # fmt: skip

    def _verdict_despite(self, window: Array, values: list[float], failures: Failures) -> Prediction:
        """The rare cases: a sensor has failed, or the row is not finite."""
        at, samples = self._pipeline, self._samples(window)
        offsets, levels = values[at.offsets], values[at.levels]
        if not isfinite(sum(offsets + levels)):
            failures = failures | self.check.examine(samples)
        named = {self.sensors[channel]: failures[channel] for channel in sorted(failures)}

        if 0 < len(failures) < len(self.sensors) and self._tolerated.issuperset(failures.values()):
            samples = samples.copy()
            for channel in failures:
                samples[channel] = self._silence[channel]
            row = self._runner.one(samples.reshape(window.shape))
            if np.isfinite(row).all():
                prediction = self._read(row, row.tolist())
                prediction.failed_sensors, prediction.offsets, prediction.levels = named, offsets, levels
                return prediction

        # With sound sensors, it was the network that overflowed.
        reason = ", ".join(f"sensor {name} is {failure}" for name, failure in named.items()) or UNFAMILIAR
        blank = np.full(len(values), np.nan, np.float32)
        return Prediction(
            None, 0.0, None, reason, named, blank[at.probabilities], blank[at.outputs], None, offsets, levels
        )

    def _samples(self, window: Array) -> Array:
        return np.asarray(window, np.float32).reshape(self.check.shape)
