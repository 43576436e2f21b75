"""The cases of several nodes: what exporters build, and inputs that change from run to run."""

import numpy as np

from operator_sweep.case import Case, Drawn, Feed, Operand, floats, weight


def lengths(feed: Feed) -> list[Feed]:
    return [{name: x[:, :, :n] for name, x in feed.items()} for n in range(4088, 4105)]


def positions(feed: Feed) -> list[Feed]:
    return [{**feed, "x1": np.array([7 * step])} for step in range(100)]


def causal_attention(variant: str, masking: str) -> Case:
    """One head, so that the mask costs as much as it can. `masking` makes `masked` of `scores`."""
    body = f"""
        length = Shape<start = 2, end = 3>(x0)
        keys = Transpose<perm = [0, 1, 3, 2]>(x1)
        products = MatMul(x0, keys)
        scores = Mul(products, x3)
        {masking}
        weights = Softmax<axis = -1>(masked)
        y0 = MatMul(weights, x2)"""
    head = Drawn((1, 1, 4104, 64))
    operands: list[Operand] = [head, head, head, floats(0.125), 0, 1, [1], floats(-1e9), floats(0)]
    return Case("attention", f"17 lengths, {variant}", operands, body=body, runs=lengths)


def moving_slice(variant: str, shape: tuple[int, ...], count: int) -> Case:
    operands: list[Operand] = [Drawn(shape), Drawn((1,), np.int64, 0, 1), [count]]
    body = "end = Add(x1, x2) y0 = Slice(x0, x1, end)"
    return Case("Slice", f"100 positions, {variant}", operands, body=body, runs=positions)


def encoder_layer(width: int, tokens: int) -> Case:
    """As in BERT, with heads of 64."""
    square, row = weight(width, width), weight(width)
    operands = [Drawn((1, tokens, width)), square, square, square, square]
    operands += [weight(width, 4 * width), weight(4 * width, width), row, weight(4 * width), row]
    body = "".join(
        f"""{name}0 = MatMul(x0, x{place})
            {name}1 = Add({name}0, x7)
            {name}2 = Reshape({name}1, x10)
            {name} = Transpose<perm = {order}>({name}2)
        """
        for name, place, order in [
            ("q", 1, [0, 2, 1, 3]),
            ("k", 2, [0, 2, 3, 1]),
            ("v", 3, [0, 2, 1, 3]),
        ]
    )
    body += """
        products = MatMul(q, k) scores = Mul(products, x12) weights = Softmax<axis = -1>(scores)
        heads = MatMul(weights, v) rows = Transpose<perm = [0, 2, 1, 3]>(heads)
        joined = Reshape(rows, x11) a0 = MatMul(joined, x4) a1 = Add(a0, x7) a2 = Add(a1, x0)
        normed = LayerNormalization(a2, x9, x7)
        f0 = MatMul(normed, x5) f1 = Add(f0, x8) f2 = Gelu(f1)
        f3 = MatMul(f2, x6) f4 = Add(f3, x7) f5 = Add(f4, normed)
        y0 = LayerNormalization(f5, x9, x7)"""
    constants: list[Operand] = [[0, 0, -1, 64], [0, 0, -1], floats(0.125)]
    return Case("encoder layer", f"{tokens} tokens", [*operands, *constants], body=body)


PATTERNS = [
    causal_attention(
        "a mask from Trilu",
        """square = Concat<axis = 0>(length, length)
        hidden = ConstantOfShape<value = float[1] {-inf}>(square)
        mask = Trilu(hidden, x5)
        masked = Add(scores, mask)""",
    ),
    causal_attention(
        "a mask from Range",
        """count = Squeeze(length) columns = Range(x4, count, x5) rows = Unsqueeze(columns, x6)
        is_later = Greater(columns, rows) mask = Where(is_later, x7, x8)
        masked = Add(scores, mask)""",
    ),
    moving_slice("512 rows", (100_000, 256), 512),
    moving_slice("8 elements", (4096,), 8),
    encoder_layer(768, 200),
]
