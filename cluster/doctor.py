"""What stands between this machine, or a cluster, and a training run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..experiment.errors import InputError, RunError
from ..rl.placement import usable_cores
from .jobs import survey

# A different release of these changes what a run computes, or whether a checkpoint's game loads.
MUST_AGREE = ("ray", "torch", "numpy", "numba", "pettingzoo", "gymnasium")


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    text: str


def examine_machine(packages: Sequence[str], needs_wandb: bool) -> Iterator[Finding]:
    report = survey.survey_machine(packages)
    yield Finding("ok", _versions(report))
    yield from _packages("this machine", report)
    if "torch" not in report["missing"]:
        yield Finding("ok", f"{usable_cores()} CPU cores, {survey.cuda_devices()} CUDA devices")
    yield _wandb([] if report["wandb_key"] else ["this machine"], needs_wandb)


def examine_cluster(
    address: str, packages: Sequence[str], storage: Sequence[str], needs_wandb: bool
) -> Iterator[Finding]:
    from .jobs.client import Cluster

    try:
        cluster = Cluster(address)
        yield Finding("ok", f"The cluster at {cluster.address} answers and lets this machine in")
        cluster.check_version()
        helper = cluster.start_helper(survey.__name__, {"packages": list(packages), "storage": list(storage)})
        answer = cluster.answer_of(helper)
        cluster.wait(helper, 60)
        cluster.delete_job(helper)
    except (InputError, RunError) as error:
        yield Finding("FAIL", str(error))
        return
    yield from judge_survey(answer, needs_wandb)


def judge_survey(answer: Mapping[str, Any], needs_wandb: bool) -> Iterator[Finding]:
    for node in answer["nodes"]:
        if "error" in node:
            yield Finding("FAIL", f"{node['name']} cannot run a task: {node['error']}")
    nodes = sorted(
        (node for node in answer["nodes"] if "error" not in node), key=lambda node: not node["head"]
    )
    if nodes:
        yield Finding("ok", _versions(nodes[0]))
    for node in nodes:
        yield Finding("ok", node["resources"])
        yield from _packages(node["name"], node)
        for name in MUST_AGREE:
            # A local suffix, as in 2.13.0+cpu, names only the build.
            first, own = (other["versions"].get(name, "").partition("+")[0] for other in (nodes[0], node))
            if first and own and first != own:
                yield Finding("FAIL", f"Version mismatch: {node['name']} has {name} {own}, the head {first}.")
        if node["no_cuda"]:
            yield Finding("FAIL", f"No CUDA: {node['name']} offers a GPU, but its torch cannot use one.")
    for place, faults in answer["storage"].items():
        for name, reason in faults.items():
            yield Finding("FAIL", f"Storage not shared: {name} cannot use {place}: {reason}.")
        if not faults:
            yield Finding("ok", f"Every node reads and writes {place}")
    if not answer["storage"]:
        yield Finding(
            "note", "Storage was not checked: name the folder or bucket for results with --storage."
        )
    yield _wandb([node["name"] for node in nodes if not node["wandb_key"]], needs_wandb)


def _versions(report: Mapping[str, Any]) -> str:
    versions = report["versions"]
    return ", ".join(f"{name} {versions[name]}" for name in ("python", *MUST_AGREE) if name in versions)


def _packages(place: str, report: Mapping[str, Any]) -> Iterator[Finding]:
    for name, reason in report["missing"].items():
        yield Finding("FAIL", f"Missing package: {place} cannot import {name} ({reason}).")


def _wandb(without_key: Sequence[str], needed: bool) -> Finding:
    if not without_key:
        return Finding("ok", "A W&B key is in place")
    return Finding(
        "FAIL" if needed else "note",
        f"No W&B key on {', '.join(without_key)}. Set WANDB_API_KEY or run `wandb login` there, "
        "or use wandb.mode=offline.",
    )
