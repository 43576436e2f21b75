"""Trains classical models on made-up data, and exports each with its converter's defaults."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FEATURES = 20
TRAINING_ROWS = 2000
TEST_ROWS = 10_000
Feed = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Export:
    estimator: Any
    # The key of its targets in `targets`, and of its inputs in `inputs`.
    target: str = "three"
    source: str = "dense"
    # For a model that its converter refuses with the defaults.
    opsets: dict[str, int] | None = None


@functools.cache
def inputs() -> dict[str, Feed]:
    """The training rows, and then the test rows."""
    random = np.random.default_rng(0)
    dense = random.standard_normal((TRAINING_ROWS + TEST_ROWS, FEATURES)).astype(np.float32)
    gapped = np.where(random.random(dense.shape) < 0.1, np.float32("nan"), dense)
    table: Feed = {f"x{i}": gapped[:, [i]] for i in range(4)}
    table["town"] = np.array(["Bern", "Lima", "Oslo", "Pune"])[np.argmax(dense[:, 4:8], 1), None]
    return {"dense": {"x": dense}, "gapped": {"x": gapped}, "table": table}


def targets() -> dict[str, NDArray[Any]]:
    x = inputs()["dense"]["x"][:TRAINING_ROWS]
    noise = np.random.default_rng(1).standard_normal(TRAINING_ROWS)
    value = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3:8].sum(1) / 2 + noise / 3
    three = np.digitize(value, np.quantile(value, [1 / 3, 2 / 3]))
    words = np.array(["low", "middle", "high"])[three]
    return {"value": value, "two": (value > 0).astype(np.int64), "three": three, "words": words}


def exports() -> dict[str, Export]:
    import lightgbm
    import xgboost
    from sklearn import (
        cluster,
        compose,
        decomposition,
        ensemble,
        gaussian_process,
        impute,
        linear_model,
        naive_bayes,
        neighbors,
        neural_network,
        preprocessing,
        svm,
        tree,
    )
    from sklearn.pipeline import make_pipeline

    scaler = preprocessing.StandardScaler
    columns = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), scaler()), ["x0", "x1", "x2", "x3"]),
        (preprocessing.OneHotEncoder(), ["town"]),
    )
    return {
        "decision tree": Export(tree.DecisionTreeClassifier()),
        "random forest": Export(ensemble.RandomForestClassifier()),
        "random forest, binary": Export(ensemble.RandomForestClassifier(), "two"),
        "random forest, regression": Export(ensemble.RandomForestRegressor(), "value"),
        "extra trees": Export(ensemble.ExtraTreesClassifier()),
        "gradient boosting": Export(ensemble.GradientBoostingClassifier(), "two"),
        "HistGradientBoosting": Export(ensemble.HistGradientBoostingClassifier(), source="gapped"),
        "AdaBoost": Export(ensemble.AdaBoostClassifier()),
        "isolation forest": Export(ensemble.IsolationForest(), opsets={"": 21, "ai.onnx.ml": 3}),
        "XGBoost": Export(xgboost.XGBClassifier(n_jobs=1), source="gapped"),
        "XGBoost, binary": Export(xgboost.XGBClassifier(n_jobs=1), "two"),
        "XGBoost, regression": Export(xgboost.XGBRegressor(n_jobs=1), "value"),
        "LightGBM": Export(lightgbm.LGBMClassifier(n_jobs=1, verbose=-1), source="gapped"),
        "LightGBM, binary": Export(lightgbm.LGBMClassifier(n_jobs=1, verbose=-1), "two"),
        "LightGBM, regression": Export(lightgbm.LGBMRegressor(n_jobs=1, verbose=-1), "value"),
        "SVC": Export(svm.SVC()),
        "SVC, binary": Export(svm.SVC(), "two"),
        "SVC with probabilities": Export(svm.SVC(probability=True)),
        "SVR": Export(svm.SVR(), "value"),
        "one-class SVM": Export(svm.OneClassSVM()),
        "linear SVC": Export(svm.LinearSVC()),
        "logistic regression": Export(linear_model.LogisticRegression()),
        "ridge regression": Export(linear_model.Ridge(), "value"),
        "MLP": Export(neural_network.MLPClassifier(max_iter=30)),
        "kNN": Export(neighbors.KNeighborsClassifier()),
        "Gaussian process": Export(gaussian_process.GaussianProcessRegressor(), "value"),
        "naive Bayes": Export(naive_bayes.GaussianNB()),
        "k-means": Export(cluster.KMeans()),
        "PCA": Export(make_pipeline(preprocessing.Normalizer(), decomposition.PCA(5))),
        "scaler and forest, string labels": Export(
            make_pipeline(scaler(), ensemble.RandomForestClassifier()), "words"
        ),
        "ColumnTransformer, string labels": Export(
            make_pipeline(columns, linear_model.LogisticRegression()), "words", "table"
        ),
    }


def converter_of(estimator: Any) -> Callable[..., Any]:
    import onnxmltools
    import skl2onnx

    library = type(estimator).__module__.partition(".")[0]
    others = {"xgboost": onnxmltools.convert_xgboost, "lightgbm": onnxmltools.convert_lightgbm}
    converter: Callable[..., Any] = others.get(library, skl2onnx.convert_sklearn)
    return converter


def write(export: Export, path: Path) -> None:
    """The model, and beside it the test rows."""
    import pandas
    import skl2onnx.common.data_types
    from onnxmltools.convert.common import data_types

    feed = inputs()[export.source]
    columns = {name: array[:TRAINING_ROWS] for name, array in feed.items()}
    rows = columns.get("x")
    if rows is None:
        rows = pandas.DataFrame({name: array[:, 0] for name, array in columns.items()})
    np.random.seed(0)  # Estimators without a random_state draw from it.
    export.estimator.fit(rows, targets()[export.target])

    convert = converter_of(export.estimator)
    types = skl2onnx.common.data_types if convert is skl2onnx.convert_sklearn else data_types
    kinds = {"f": types.FloatTensorType, "U": types.StringTensorType}
    ports = [(name, kinds[a.dtype.kind]([None, a.shape[1]])) for name, a in feed.items()]
    model = convert(export.estimator, initial_types=ports, target_opset=export.opsets)
    path.write_bytes(model.SerializeToString())
    tests = {name: array[TRAINING_ROWS:] for name, array in feed.items()}
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **tests)


def written_models(folder: Path, part_of_name: str) -> list[Path]:
    """Writes those that the folder lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = {
        name: each for name, each in exports().items() if part_of_name.lower() in name.lower()
    }
    for name, export in wanted.items():
        if not (folder / f"{name}.npz").exists():
            with warnings.catch_warnings(action="ignore"):
                write(export, folder / f"{name}.onnx")
    return [folder / f"{name}.onnx" for name in wanted]
