"""The cases of operators that combine the elements along some axes."""

import numpy as np

from operator_sweep.case import IMAGES, TOKENS, Case, Drawn, indices, stored, weight

X = Drawn(TOKENS)
IMAGE = Drawn(IMAGES)
# Its sums do not cancel and its products stay finite, so that results can be compared.
NEAR_ONE = Drawn(TOKENS, low=0.99, high=1.01)
LOGITS = Drawn((32, 32000))
FEW_CLASSES = Drawn((400_000, 4))
CLASS_MAPS = Drawn((1, 21, 256, 256))
KINDS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")

REDUCTIONS = [
    *(Case(f"Reduce{kind}", "last axis", [NEAR_ONE, [2]]) for kind in KINDS),
    *(Case(f"Reduce{kind}", "middle axis", [NEAR_ONE, [1]]) for kind in KINDS),
    *(Case(f"Reduce{kind}", "all axes", [NEAR_ONE]) for kind in ("Max", "Sum")),
    *(Case(f"Reduce{kind}", "rows of 4", [FEW_CLASSES, [1]]) for kind in ("Max", "Sum")),
    Case("ReduceSum", "first axis", [X, [0]]),
    Case("ReduceSum", "4 columns", [Drawn((400_000, 4), low=0), [0]]),
    Case("ReduceSum", "f64", [Drawn(TOKENS, np.float64), [2]]),
    Case("ReduceSum", "i64", [indices(TOKENS, 1000), [2]]),
    Case("ReduceMax", "i32", [Drawn(TOKENS, np.int32, 0, 10**6), [2]]),
    Case("ReduceMax", "u8", [Drawn(TOKENS, np.uint8, 0, 256), [2]]),
    Case("ReduceMean", "pixels", [IMAGE, [2, 3]]),
    Case("ReduceMean", "all but the channels", [IMAGE, [0, 2, 3]]),
    *(Case(name, "last axis", [LOGITS], {"axis": 1}) for name in ("ArgMax", "ArgMin")),
    *(Case(name, "channels", [CLASS_MAPS], {"axis": 1}) for name in ("ArgMax", "ArgMin")),
    Case("ArgMax", "rows of 4", [FEW_CLASSES], {"axis": 1}),
    Case("ArgMax", "last index", [LOGITS], {"axis": 1, "select_last_index": 1}),
    Case("ArgMax", "i32", [Drawn(TOKENS, np.int32, 0, 10**6)], {"axis": 2}),
]

VARIANCES = stored(Drawn((64,), low=0.5, high=2))
BATCH_NORM = [IMAGE, weight(64), weight(64), weight(64), VARIANCES]

NORMALIZATION = [
    *(Case(name, "", [X]) for name in ("Softmax", "LogSoftmax", "Hardmax", "LpNormalization")),
    *(Case(name, "channels", [CLASS_MAPS], {"axis": 1}) for name in ("Softmax", "LogSoftmax")),
    Case("Softmax", "long rows", [LOGITS]),
    Case("Softmax", "rows of 4", [FEW_CLASSES]),
    Case("Softmax", "f16", [Drawn(TOKENS, np.float16)]),
    Case("Softmax", "f64", [Drawn(TOKENS, np.float64)]),
    Case("LpNormalization", "p = 1, channels", [IMAGE], {"p": 1, "axis": 1}),
    Case("LayerNormalization", "", [X, weight(768), weight(768)]),
    Case("LayerNormalization", "with statistics", [X, weight(768), weight(768)], outputs=3),
    Case("LayerNormalization", "rows of 32", [Drawn((50_000, 32)), weight(32), weight(32)]),
    Case("RMSNormalization", "", [X, weight(768)]),
    Case("BatchNormalization", "", BATCH_NORM),
    Case("BatchNormalization", "training", BATCH_NORM, {"training_mode": 1}, outputs=3),
    Case("InstanceNormalization", "", [IMAGE, weight(64), weight(64)]),
    Case("GroupNormalization", "", [IMAGE, weight(64), weight(64)], {"num_groups": 8}),
    Case("MeanVarianceNormalization", "", [IMAGE]),
    Case("LRN", "", [IMAGE], {"size": 5}),
]

LOSSES = [
    Case(name, variant, operands)
    for name in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    for variant, operands in {
        "": [Drawn((2048, 1000)), indices((2048,), 1000)],
        "pixels, with weights": [
            CLASS_MAPS,
            indices((1, 256, 256), 21),
            stored(Drawn((21,), low=0.5, high=2)),
        ],
    }.items()
]

SQUARE = Drawn((2000, 2000), low=0, high=1)

ORDER = [
    Case("TopK", "10 of 10 million", [Drawn((10**7,)), [10]], outputs=2),
    Case("TopK", "50 of each 32,000", [LOGITS, [50]], outputs=2),
    Case("TopK", "2 of each 8", [Drawn((50_000, 8)), [2]], outputs=2),
    Case("TopK", "all of each 1,000", [Drawn((200, 1000)), [1000]], outputs=2),
    Case("TopK", "channels", [CLASS_MAPS, [3]], {"axis": 1}, outputs=2),
    Case("Unique", "i64", [indices((200_000,), 30_000)], outputs=4),
    Case("Unique", "unsorted", [indices((200_000,), 1000)], {"sorted": 0}, outputs=4),
    Case("Unique", "rows", [indices((20_000, 3), 20)], {"axis": 0}, outputs=4),
    Case("CumSum", "first axis", [Drawn((4000, 4000), low=0, high=1), 0]),
    Case("CumSum", "last axis", [SQUARE, 1]),
    Case("CumSum", "i64, backwards", [indices(TOKENS, 2), 2], {"reverse": 1, "exclusive": 1}),
    Case("CumProd", "middle axis", [NEAR_ONE, 1]),
    Case("CumProd", "last axis", [NEAR_ONE, 2]),
    Case("LogCumSumExp", "", [Drawn((256, 768))], {"axis": 1}),
]
