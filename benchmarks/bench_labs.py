"""The time from setting a control to the new figure, ready to send, in the kernel."""

import statistics
import time

import numpy as np
import timing  # noqa: F401  (sets the number of threads)

import dgde_lab as dg

for name, build in dg.labs.catalog().items():
    lab, samples = build(), []
    for control in lab.controls.values():
        start = control.value
        if hasattr(control, "options"):
            values = [value for _, value in control.options]
        else:
            values = np.linspace(control.min, control.max, 7).tolist()
        for value in values:
            if value != control.value:
                started = time.perf_counter()
                control.value = value
                samples.append(1e3 * (time.perf_counter() - started))
                assert lab.error is None, lab.error
        control.value = start
    print(f"{name:22} median {statistics.median(samples):4.0f} ms, slowest {max(samples):4.0f} ms")
