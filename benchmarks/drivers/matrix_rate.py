"""The machine's rate of large matrix products on all cores, in GFLOP/s."""

import timeit
from functools import partial

import torch
from meter import read_job, write_result

SIDE = 2048

if __name__ == "__main__":
    job, rates = read_job(), {}
    for precision in ("float32", "bfloat16"):
        a, b, product = torch.randn(3, SIDE, SIDE).to(getattr(torch, precision))
        timer = timeit.Timer(partial(torch.mm, a, b, out=product))
        count, _ = timer.autorange()
        rates[precision] = [
            2 * SIDE**3 * count / 1e9 / seconds for seconds in timer.repeat(job["windows"], count)
        ]
    write_result(job, {"rates": rates})
