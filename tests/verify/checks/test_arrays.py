import ml_dtypes
import numpy as np
import pytest

from codegen.verify.checks.arrays import compare, emptiness, weakness

VALUES = np.linspace(-1, 1, 12, dtype="float32")


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_tolerance_follows_the_size_of_the_values(size):
    values = VALUES * np.float32(size)
    assert not compare(values, values * np.float32(1 + 1e-6)).problem
    assert compare(values, values * np.float32(1 + 1e-3)).problem


@pytest.mark.parametrize(
    ("dtype", "rounding", "mistake"),
    [
        ("float16", 2e-3, 0.05),
        (ml_dtypes.bfloat16, 1e-2, 0.2),
        ("float32", 1e-6, 1e-4),
        ("float64", 1e-13, 1e-9),
    ],
)
def test_tolerance_follows_the_dtype(dtype, rounding, mistake):
    values = VALUES.astype("float64")
    rounded, wrong = ((values * (1 + by)).astype(dtype) for by in (rounding, mistake))
    assert not compare(values.astype(dtype), rounded).problem
    assert compare(values.astype(dtype), wrong).problem


def test_one_huge_value_hides_nothing():
    masked = np.append(VALUES, np.float32(-1e9))
    gap = compare(masked, masked + np.float32(0.01))
    assert gap.problem and gap.size == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        ([1.0, np.nan, np.inf], [1.0, np.nan, np.inf], None),
        ([1.0, np.nan], [np.nan, 1.0], "NaN or infinity in different places"),
        ([np.inf], [-np.inf], "NaN or infinity in different places"),
        ([2**60], [2**60 + 1], "a difference of 1"),
        (np.uint8(3), np.uint8(5), "a difference of 2"),
        ([True, False], [True, True], "1 of 2 values differ"),
        (np.array([b"a"], object), np.array([b"b"], object), "1 of 1 values differ"),
        ([1.0], [[1.0]], "shape (1,) against (1, 1)"),
        (VALUES, VALUES.astype("float16"), "dtype float32 against float16"),
    ],
)
def test_what_is_wrong_is_named(first, second, problem):
    assert compare(np.asarray(first), np.asarray(second)).problem == problem


def test_outputs_that_prove_nothing():
    assert emptiness(VALUES, VALUES[::-1]) is None
    assert emptiness(VALUES, VALUES * np.float32(1 + 1e-5)) == "constant"
    assert emptiness(np.array([3, 4]), np.array([3, 4])) == "constant"
    assert emptiness(VALUES * np.nan, VALUES) == "NaN or infinite"
    assert emptiness(VALUES[:0], VALUES[:0]) == "empty"
    assert weakness(VALUES) is None
    assert weakness(np.tanh(1000 * VALUES)) == "saturated"
    assert weakness(np.append(VALUES, np.nan)) == "partly NaN or infinite"
