"""Plain Python functions for benchmarks/jit.py, each with a maker of its arguments."""

import math

import numpy as np


def stencil(grid, out):
    rows, columns = grid.shape
    for i in range(1, rows - 1):
        for j in range(1, columns - 1):
            out[i, j] = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])
    return out


def mandelbrot(image, limit):
    height, width = image.shape
    for row in range(height):
        for column in range(width):
            real = -2.0 + 3.0 * column / width
            imaginary = -1.0 + 2.0 * row / height
            x = y = 0.0
            count = 0
            while count < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + real, 2.0 * x * y + imaginary
                count += 1
            image[row, column] = count
    return image


def histogram(values, low, high, bins):
    counts = np.zeros(bins, np.int64)
    scale = bins / (high - low)
    for i in range(len(values)):
        slot = int((values[i] - low) * scale)
        if 0 <= slot < bins:
            counts[slot] += 1
    return counts


def pairwise_distance(points):
    count, rank = points.shape
    distances = np.empty((count, count))
    for i in range(count):
        for j in range(count):
            total = 0.0
            for k in range(rank):
                gap = points[i, k] - points[j, k]
                total += gap * gap
            distances[i, j] = math.sqrt(total)
    return distances


def prefix_sum(values, out):
    total = 0
    for i in range(len(values)):
        total += values[i]
        out[i] = total
    return out


def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(len(a) + 1):
        table[i, 0] = i
    for j in range(len(b) + 1):
        table[0, j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[-1, -1]


def n_body(position, mass, acceleration):
    count = position.shape[0]
    for i in range(count):
        ax = ay = az = 0.0
        for j in range(count):
            if i != j:
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                square = dx * dx + dy * dy + dz * dz + 1e-3
                pull = mass[j] / (square * math.sqrt(square))
                ax += dx * pull
                ay += dy * pull
                az += dz * pull
        acceleration[i, 0] = ax
        acceleration[i, 1] = ay
        acceleration[i, 2] = az
    return acceleration


def sparse_matvec(starts, columns, entries, vector):
    out = np.zeros(len(starts) - 1)
    for row in range(len(starts) - 1):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += entries[k] * vector[columns[k]]
        out[row] = total
    return out


def cases(scale=1):
    """Each function with its arguments, whose sizes `scale` divides."""
    random = np.random.default_rng(0)
    side, count = 400 // scale, 200_000 // scale
    starts = np.cumsum([0, *random.integers(5, 35, count // 20)]).astype(np.int32)
    columns = random.integers(0, count // 20, starts[-1], np.int32)
    return {
        stencil: (random.random((side, side)), np.zeros((side, side))),
        mandelbrot: (np.zeros((side // 4, side // 2), np.int32), 100),
        histogram: (random.normal(size=count), -4.0, 4.0, 64),
        pairwise_distance: (random.random((side, 8)),),
        prefix_sum: (random.integers(0, 100, count), np.zeros(count, np.int64)),
        edit_distance: tuple(random.integers(0, 4, (2, side), np.uint8)),
        n_body: (random.random((side, 3)), random.random(side), np.zeros((side, 3))),
        sparse_matvec: (starts, columns, random.random(starts[-1]), random.random(count // 20)),
    }


def heat(grid, spare):
    for _ in range(10):
        spare[1:-1, 1:-1] = 0.25 * (
            grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        )
        grid[1:-1, 1:-1] = spare[1:-1, 1:-1]
    return grid


def substitution(lower, values):
    x = np.empty_like(values)
    for i in range(len(x)):
        x[i] = (values[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


def layer(inputs, weights):
    hidden = np.exp(np.minimum(inputs @ weights, 5.0))
    return hidden / hidden.sum(axis=1).reshape(-1, 1)


def array_cases():
    random = np.random.default_rng(0)
    return {
        heat: (random.random((200, 200)), np.zeros((200, 200))),
        substitution: (np.tri(500) * 0.001 + np.eye(500), random.random(500)),
        layer: (random.normal(size=(256, 32)), random.normal(size=(32, 64))),
    }
