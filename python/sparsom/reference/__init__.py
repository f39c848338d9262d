"""Every algorithm in plain NumPy and SciPy: the oracle for the Rust back end, and a text to read.

Start with ``train``, which has two whole trainings. Their steps are in ``search``, ``batch`` and
``online``, and all that depends on the metric is in ``metric``. ``coarse`` trains a large map in
less time, and ``rank`` is the rank network. In the steps

- ``X`` holds one row per sample, as a float64 array or SciPy CSR array that is never made dense;
- NaN in ``X`` is a missing value;
- ``codebook`` holds one row of weights per unit, and is never changed in place.
"""

from sparsom.reference.batch import UnitSums, batch_update, unit_sums
from sparsom.reference.coarse import around, train_coarse_to_fine
from sparsom.reference.metric import leave_one_out, unit_length
from sparsom.reference.online import online_plain, online_rescaling
from sparsom.reference.rank import min_similarity, rank_influence
from sparsom.reference.search import distances, nearest
from sparsom.reference.train import influence, train_batch, train_online

__all__ = [
    "UnitSums",
    "around",
    "batch_update",
    "distances",
    "influence",
    "leave_one_out",
    "min_similarity",
    "nearest",
    "online_plain",
    "online_rescaling",
    "rank_influence",
    "train_batch",
    "train_coarse_to_fine",
    "train_online",
    "unit_length",
    "unit_sums",
]
