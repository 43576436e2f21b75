"""The cases of operators that compute each element by itself."""

import numpy as np
from onnx import TensorProto

from operator_sweep.case import IMAGES, TOKENS, Case, Drawn, floats, stored, weight

X = Drawn(TOKENS)
POSITIVE = Drawn(TOKENS, low=0.1, high=8)
UNIT = Drawn(TOKENS, low=-0.99, high=0.99)
F16 = Drawn(TOKENS, np.float16)
F64 = Drawn(TOKENS, np.float64)
BOOL = Drawn(TOKENS, bool)
I32 = Drawn(TOKENS, np.int32, -1000, 1000)
I64 = Drawn(TOKENS, np.int64, -1000, 1000)
U8 = Drawn(TOKENS, np.uint8, 0, 256)
I8 = Drawn(TOKENS, np.int8, -128, 128)
IMAGE = Drawn(IMAGES)

# The operators of one operand, by the inputs that they are defined for.
UNARY = {
    X: "Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish "
    "LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Swish Tanh "
    "ThresholdedRelu",
    POSITIVE: "Log Log1p Reciprocal Sqrt",
    UNIT: "Acos Asin Atanh Tan",
    Drawn(TOKENS, low=1, high=8): "Acosh",
}
ARITHMETIC = ("Add", "Sub", "Mul", "Div")
COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")

ELEMENTWISE = [
    *(Case(name, "", [x]) for x, names in UNARY.items() for name in names.split()),
    *(Case(name, "f64", [F64]) for name in ("Abs", "Exp", "Sigmoid", "Sin", "Tanh")),
    *(Case(name, "f64", [Drawn(TOKENS, np.float64, 0.1, 8)]) for name in ("Log", "Sqrt")),
    *(Case(name, "f16", [F16]) for name in ("Relu", "Sigmoid")),
    Case("Abs", "i8", [I8]),
    Case("Neg", "i64", [I64]),
    Case("Gelu", "tanh", [X], {"approximate": "tanh"}),
    *(Case(name, "", [X, POSITIVE]) for name in (*ARITHMETIC, "Max", "Min", "GeGLU", "SwiGLU")),
    Case("Add", "a bias", [X, weight(768)]),
    Case("Add", "a column and a row", [Drawn((2048, 1)), Drawn((1, 768))]),
    Case("Add", "f16", [F16, F16]),
    Case("Add", "f64", [F64, F64]),
    Case("Add", "i64", [I64, I64]),
    Case("Add", "u8", [U8, U8]),
    Case("Sub", "three channels last", [Drawn((1, 720, 720, 3)), weight(3)]),
    Case("Mul", "a scalar", [X, floats(0.125)]),
    Case("Mul", "by channel", [IMAGE, Drawn((8, 64, 1, 1))]),
    Case("Mul", "i32", [I32, I32]),
    Case("Mul", "i64", [I64, I64]),
    Case("Div", "i32", [I32, Drawn(TOKENS, np.int32, 1, 100)]),
    Case("Div", "i64 by a scalar", [I64, 7]),
    Case("Max", "i64", [I64, I64]),
    Case("Mod", "floats", [X, POSITIVE], {"fmod": 1}),
    Case("Mod", "i64", [I64, Drawn(TOKENS, np.int64, 1, 100)]),
    Case("Pow", "", [POSITIVE, X]),
    Case("Pow", "square", [X, floats(2)]),
    Case("Pow", "root", [POSITIVE, floats(0.5)]),
    Case("Pow", "an integer exponent", [X, 3]),
    *(Case(name, "of three", [X, X, X]) for name in ("Sum", "Mean", "Max")),
    Case("PRelu", "by channel", [IMAGE, weight(64, 1, 1)]),
    Case("Clip", "", [X, floats(0), floats(2)]),
    Case("Clip", "i8", [I8, np.int8(-100), np.int8(100)]),
    Case("Dropout", "", [X]),
]

LOGIC = [
    *(Case(name, "", [X, X]) for name in COMPARISONS),
    Case("Equal", "i64 and a scalar", [I64, 0]),
    Case("Greater", "a scalar", [X, floats(0.5)]),
    Case("Less", "f64", [F64, F64]),
    Case("Less", "i32", [I32, I32]),
    *(Case(name, "", [BOOL, BOOL]) for name in ("And", "Or", "Xor")),
    Case("Not", "", [BOOL]),
    *(Case(name, "", [X]) for name in ("IsInf", "IsNaN")),
    Case("Where", "", [BOOL, X, X]),
    Case("Where", "a shared mask", [Drawn(TOKENS[1:], bool), X, floats(-1e4)]),
    Case("Where", "i64", [BOOL, I64, I64]),
    *(Case(f"Bitwise{name}", "i32", [I32, I32]) for name in ("And", "Or", "Xor")),
    Case("BitwiseAnd", "u8", [U8, U8]),
    Case("BitwiseNot", "i32", [I32]),
    Case("BitShift", "u8", [U8, np.uint8(4)], {"direction": "RIGHT"}),
    Case(
        "BitShift",
        "u32",
        [Drawn(TOKENS, np.uint32, 0, 1000), Drawn(TOKENS, np.uint32, 0, 20)],
        {"direction": "LEFT"},
    ),
]

CASTS = [
    *(
        Case("Cast", variant, [x], {"to": to})
        for variant, x, to in [
            ("f32 to f16", X, TensorProto.FLOAT16),
            ("f32 to f64", X, TensorProto.DOUBLE),
            ("f32 to i32", X, TensorProto.INT32),
            ("f32 to i64", X, TensorProto.INT64),
            ("f32 to u8", POSITIVE, TensorProto.UINT8),
            ("f32 to bool", X, TensorProto.BOOL),
            ("f16 to f32", F16, TensorProto.FLOAT),
            ("f64 to f32", F64, TensorProto.FLOAT),
            ("i32 to f32", I32, TensorProto.FLOAT),
            ("i32 to i64", I32, TensorProto.INT64),
            ("i64 to f32", I64, TensorProto.FLOAT),
            ("i64 to i32", I64, TensorProto.INT32),
            ("i64 to bool", I64, TensorProto.BOOL),
            ("u8 to f32", U8, TensorProto.FLOAT),
            ("bool to f32", BOOL, TensorProto.FLOAT),
            ("bool to i64", BOOL, TensorProto.INT64),
        ]
    ),
    Case("CastLike", "f32 to f16", [X, np.float16(0)]),
    Case("BitCast", "f32 to i32", [X], {"to": TensorProto.INT32}),
]

SCALE = floats(0.03)
CHANNEL_SCALES = stored(Drawn((64,), low=0.02, high=0.04))
CHANNEL_ZEROS = np.zeros(64, np.int8)
BLOCK_SCALES = stored(Drawn((16, 128, 24), low=0.02, high=0.04))
BLOCKS = {"axis": 2, "block_size": 32}

QUANTIZATION = [
    Case("QuantizeLinear", "", [X, SCALE, np.uint8(128)], is_rounded=True),
    Case("QuantizeLinear", "i16", [X, SCALE, np.int16(0)], is_rounded=True),
    Case("QuantizeLinear", "by channel", [IMAGE, CHANNEL_SCALES, CHANNEL_ZEROS], is_rounded=True),
    Case("QuantizeLinear", "blocks", [X, BLOCK_SCALES], BLOCKS, is_rounded=True),
    Case("DynamicQuantizeLinear", "", [X], outputs=3, is_rounded=True),
    Case("DequantizeLinear", "", [U8, SCALE, np.uint8(128)]),
    Case("DequantizeLinear", "i32", [I32, SCALE]),
    Case(
        "DequantizeLinear",
        "by channel",
        [Drawn(IMAGES, np.int8, -128, 128), CHANNEL_SCALES, CHANNEL_ZEROS],
    ),
    Case("DequantizeLinear", "blocks", [I8, BLOCK_SCALES], BLOCKS),
    # Bytes under 64 make finite scales.
    Case(
        "DequantizePacked",
        "q4_0",
        [Drawn((2048 * 24 * 18,), np.uint8, 0, 64)],
        {"format": "gguf:q4_0", "shape": [2048, 768], "output_dtype": TensorProto.FLOAT},
    ),
    Case("Pack", "4 bits", [Drawn(TOKENS, np.uint8, 0, 16)], {"bits": 4}),
    Case("Unpack", "4 bits", [U8, 2 * 768], {"bits": 4}),
]

SHAPE = {"shape": list(TOKENS)}

RANDOM = [
    Case("RandomNormal", "", [], SHAPE, is_random=True),
    Case("RandomUniform", "", [], SHAPE, is_random=True),
    Case("RandomNormalLike", "", [X], is_random=True),
    Case("RandomUniformLike", "", [X], is_random=True),
    Case("Bernoulli", "", [Drawn(TOKENS, low=0, high=1)], is_random=True),
    Case("Multinomial", "", [Drawn((32, 32000))], {"sample_size": 256}, is_random=True),
]
