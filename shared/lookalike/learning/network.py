"""A small neural network: trained by scikit-learn, then kept and run as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from lookalike.compute.arrays import Array
from lookalike.learning.vectors import principal_axes

HIDDEN_UNITS = 128
BATCH_SIZE = 128
LEARNING_RATE = 0.003
WEIGHT_DECAY = 0.1
# Training shows each example about this often, within limits that bound its time.
PASSES = 8
FEWEST_STEPS = 80
MOST_STEPS = 1200
STEPS_PER_ROUND = 10
# The network sees principal components, which keep their relative sizes: scaling each input of a
# look vector to the same spread drops accuracy on wang from 0.95 to 0.46.
COMPONENTS = 128
ROWS_FOR_COMPONENTS = 1000
# Their mean length. From 3 to 12, accuracy on corel11 and wang moves by about 0.01.
INPUT_LENGTH = 6.0


@dataclass(frozen=True)
class Classifier:
    """One hidden layer of rectified units, then a softmax. It takes inputs as they are."""

    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array

    def probabilities(self, inputs: Array) -> Array:
        """Shape (len(inputs), classes)."""
        hidden = np.maximum(inputs @ self.hidden_weights + self.hidden_biases, 0)
        return np.asarray(softmax(hidden @ self.output_weights + self.output_biases, axis=1))


def train_network(
    inputs: Array, targets: Array, weights: Array, classes: int, rng: np.random.Generator
) -> Classifier:
    """Learn `targets`, from 0 to `classes`. An example is shown in proportion to its weight."""
    # Only the train pool pays for loading scikit-learn.
    from sklearn.neural_network import MLPClassifier

    mean, axes = _input_transform(inputs[rng.permutation(len(inputs))[:ROWS_FOR_COMPONENTS]])
    learner = MLPClassifier(
        (HIDDEN_UNITS,),
        alpha=WEIGHT_DECAY,
        batch_size=BATCH_SIZE,
        learning_rate_init=LEARNING_RATE,
        random_state=int(rng.integers(2**31)),
    )
    steps = np.clip(PASSES * len(inputs) // BATCH_SIZE, FEWEST_STEPS, MOST_STEPS)
    rounds = (steps // STEPS_PER_ROUND, STEPS_PER_ROUND * BATCH_SIZE)
    # With fewer than three classes scikit-learn has a single output. The spare ones are cut off.
    outputs = np.arange(max(classes, 3))
    for rows in rng.choice(len(inputs), rounds, p=weights / weights.sum()):
        learner.partial_fit((inputs[rows] - mean) @ axes, targets[rows], classes=outputs)
    (first, second), (first_biases, second_biases) = learner.coefs_, learner.intercepts_
    return Classifier(
        axes @ first,
        first_biases - mean @ axes @ first,
        np.ascontiguousarray(second[:, :classes]),
        second_biases[:classes],
    )


def _input_transform(sample: Array) -> tuple[Array, Array]:
    """The mean to subtract from inputs, and the matrix to multiply them by."""
    # Mean SIFT vectors all point nearly the same way, so a network learns little unless centred.
    mean = sample.mean(axis=0)
    found = principal_axes(sample - mean, COMPONENTS)
    axes = np.pad(found, ((0, COMPONENTS - len(found)), (0, 0))).T
    length = float(np.linalg.norm((sample - mean) @ axes, axis=1).mean())
    return mean, axes * (INPUT_LENGTH / max(length, 1e-6))
