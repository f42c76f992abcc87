"""Coloured MNIST as a tensorflow-datasets builder. Importing this module imports TFDS, but never TensorFlow."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from fairjax.datasets import colored_digits


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """Google's bucket does not hold this dataset, so do not ask it."""


class ColoredMnist(tfds.core.GeneratorBasedBuilder):
    """MNIST with every digit in red, green or blue, chosen independently of the digit."""

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "The first version."}

    def __init__(self, **options: Any) -> None:
        # TFRecord files need TensorFlow, and TFDS installs array_record on Linux only.
        super().__init__(**{"file_format": "array_record" if find_spec("array_record") else "parquet", **options})

    def download_and_prepare(self, *, download_config: Any = None, **options: Any) -> None:
        config = download_config or tfds.download.DownloadConfig()
        super().download_and_prepare(download_config=config.replace(try_download_gcs=False), **options)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            # `features.Image` encodes with TensorFlow.
            "image": tfds.features.Tensor(shape=(28, 28, 3), dtype=np.uint8, encoding="bytes"),
            "color": tfds.features.ClassLabel(names=colored_digits.COLORS),
            "label": tfds.features.ClassLabel(names=colored_digits.DIGITS),
        }
        return _LocalInfo(
            builder=self,
            description=ColoredMnist.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
            citation="LeCun et al. (1998). Gradient-based learning applied to document recognition.",
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, dict[str, Any]]]]:
        return dict(zip(colored_digits.SPLITS, map(self._generate_examples, colored_digits.read_splits()), strict=True))

    def _generate_examples(self, digits: colored_digits.Digits) -> Iterator[tuple[int, dict[str, Any]]]:
        return enumerate(dict(zip(digits._fields, row, strict=True)) for row in zip(*digits, strict=True))
