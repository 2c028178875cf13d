"""The update of one team's module, on one learner's share of a batch."""

import numpy as np
import torch
from torch import Tensor

from ..models.team import Columns
from ..models.team_module import TeamModule
from .fast_call import FastCall
from .loss import SUMS, learning
from .minibatches import Chunk, Minibatches, to_device
from .moments import Moments
from .observation_noise import noisy_observations
from .optimiser import BETAS, FlatAdam
from .peers import Peers
from .plan import Plan
from .rollout import Rows
from .soap import Soap
from .threads import Threads


class TeamTrainer:
    def __init__(self, module: TeamModule, plan: Plan, threads: Threads, peers: Peers) -> None:
        self.module, self.algo, self.threads, self.peers = module, plan.config.algo, threads, peers
        name = self.algo.optimiser or ("rmsprop" if self.algo.name == "reinforce" else "adam")
        self.optimiser = Soap(module, peers.broadcast) if name == "soap" else FlatAdam(module, BETAS[name])
        self.device = self.optimiser.weights.device
        compiled = plan.wants_compiling(len(self.optimiser.weights))
        self.call = FastCall(module, learning, bfloat16=plan.wants_bfloat16(), compiled=compiled)

    def update(
        self, blocks: list[Rows], moments: dict[str, Moments], progress: float, random: np.random.Generator
    ) -> dict[str, float]:
        """`moments` are those of the whole batch, so that every learner normalises alike."""
        module, figures = self.module, {}
        assert module.critic is not None
        # A first batch was played on observations of unknown scale, and serves only to measure that.
        if all(
            normaliser.count > 0 or moments[name].samples == 0
            for name, normaliser in module.normalised.items()
        ):
            module.critic.rescale(*self._on_device(moments["returns"]))
            sums = self.optimise(blocks, moments["advantages"], progress, random)
            total = dict(zip(SUMS, sums.tolist(), strict=True))
            if not self.algo.stability:
                del total["instability"]
            choosers, alive = max(1, total.pop("choosers")), max(1, total.pop("alive"))
            figures = {
                key: value / (alive if key == "value_loss" else choosers) for key, value in total.items()
            }
        for name, normaliser in module.normalised.items():  # last, so that the replay saw what the runner saw
            normaliser.update(*self._on_device(moments[name]))
        return figures

    def optimise(
        self, blocks: list[Rows], advantages: Moments, progress: float, random: np.random.Generator
    ) -> Tensor:
        """All epochs. Returns the `SUMS`."""
        algo, module = self.algo, self.module
        scale = (advantages.mean[0], advantages.variance[0] ** 0.5 + 1e-12)
        coefficients = np.array([algo.clip, algo.entropy_at(progress), algo.value_weight, *scale], np.float32)
        batch, fixed = self._joined(blocks), {"coefficients": to_device(coefficients, self.device)}
        if algo.stability:
            noisy = noisy_observations(module, batch, algo.stability_noise, random)
            batch |= {f"noisy/{name}": column for name, column in noisy.items()}
            fixed["stability"] = torch.tensor([algo.stability], device=self.device)
        may_pack = module.takes_any_team_size and not module.reads_neighbours
        minibatches = Minibatches(batch, algo.minibatches, self.threads.count, may_pack=may_pack)
        sums = torch.zeros(len(SUMS), device=self.device)
        for shares in [shares for _ in range(algo.epochs) for shares in minibatches.shuffled(random)]:
            gradient, minibatch_sums = self.gradient(batch, fixed, shares)
            self.optimiser.step(gradient, algo.lr_at(progress), algo.max_grad_norm)
            sums += minibatch_sums
        return sums

    def gradient(self, batch: Columns, fixed: Columns, shares: list[list[Chunk]]) -> tuple[Tensor, Tensor]:
        """The gradient of the mean loss of one minibatch over all threads and learners, and its `SUMS`."""

        def work(chunks: list[Chunk]) -> Tensor:
            first, *rest = (self.call(chunk.of(batch) | fixed)["totals"] for chunk in chunks)
            return sum(rest, first)

        totals = torch.zeros(len(self.optimiser.weights) + len(SUMS), device=self.device)
        for part in self.threads.map(work, shares):
            totals += part
        self.peers.add_up(totals)
        gradient, sums = totals[: -len(SUMS)], totals[-len(SUMS) :]
        return gradient / sums[0].clamp(min=1), sums

    def _joined(self, blocks: list[Rows]) -> Columns:
        columns = self.threads.map(np.concatenate, [[block[name] for block in blocks] for name in blocks[0]])
        return {name: to_device(part, self.device) for name, part in zip(blocks[0], columns, strict=True)}

    def _on_device(self, moments: Moments) -> tuple[int, Tensor, Tensor]:
        return moments.samples, to_device(moments.mean, self.device), to_device(moments.variance, self.device)
