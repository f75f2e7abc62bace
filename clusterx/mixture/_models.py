"""The covariance models. Their letters say Equal, Varying or Identity for volume, shape and
orientation."""

import functools

from clusterx._base.arguments import one_of

MODELS = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
MODELS_OF_ONE_COLUMN = ("E", "V")
ALL = MODELS + MODELS_OF_ONE_COLUMN
_WORDS = {"E": "equal", "V": "varying"}


def checked_model(model: object, name: str = "model") -> str:
    return one_of(model, name, ALL)


def model_in(model: str, d: int) -> str:
    """In one dimension only the volume is left to choose."""
    if d > 1 and len(model) == 1:
        raise ValueError(
            f'model "{model}" is for one column, but X has {d}: use "{model * 3}" or "{model}II"'
        )
    return model if d > 1 else model[0]


@functools.cache
def letters_of(model: str) -> str:
    return model.ljust(3, "I")


@functools.cache
def is_full(model: str) -> bool:
    """Whether its covariances have entries off the diagonal."""
    return letters_of(model)[2] != "I"


def count_shapes(model: str, k: int) -> int:
    """A shape includes its orientation."""
    return k if "V" in letters_of(model)[1:] else 1


@functools.lru_cache(256)
def count_parameters(model: str, k: int, d: int, has_noise: bool) -> int:
    """Noise adds its proportion and its volume, as in mclust."""
    copies = {"I": 0, "E": 1, "V": k}
    volumes, shapes, orientations = (copies[letter] for letter in letters_of(model))
    covariances = volumes + shapes * (d - 1) + orientations * d * (d - 1) // 2
    return k - 1 + k * d + covariances + 2 * has_noise


def in_words(model: str) -> str:
    if len(model) == 1:
        return f"{_WORDS[model]} variance"
    volume, shape, orientation = tuple(model)
    if shape == "I":
        return f"spheres of {_WORDS[volume]} volume"
    if orientation == "I":
        return f"ellipsoids along the columns, of {_WORDS[volume]} volume and {_WORDS[shape]} shape"
    return (
        f"ellipsoids of {_WORDS[volume]} volume, {_WORDS[shape]} shape and "
        f"{_WORDS[orientation]} orientation"
    )
