"""Side-by-side measurements. Run each from the repository root: ``python -m benchmarks.<name>``."""

import os

# One BLAS thread per process, so that runs side by side do not slow each other down.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"
