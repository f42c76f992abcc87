"""Writing CSV."""

from typing import BinaryIO

import pandas as pd


def write_csv(frame: pd.DataFrame, file: BinaryIO, header: bool = True) -> None:
    """Write the frame's columns as UTF-8 CSV."""
    frame.to_csv(file, header=header, index=False)
