"""The batched stack against plain recursion, and what the task-conditional models promise."""

import pytest
import torch
from gymnasium import spaces
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from huddle.models import CommNet, KindShape, ModelConfig, Recursive, TaskConditional, TeamShape
from huddle.models.task_conditional import TaskVectors

TASKS = ("grab wood", "grab iron", "make axe", "axe make")
B, N, D, ACTIONS = 3, 2, 6, 3
OBSERVATION, ACTION = "observation/agent/floats", "choice/agent/discrete"


def build(cls=Recursive, held_out=(), critic="local", **settings):
    torch.manual_seed(0)
    team = TeamShape((KindShape("agent", N, {"floats": (D,)}, (ACTIONS,)),), 0, False, TASKS, held_out)
    config = {"team": team, "settings": ModelConfig(width=16, call_prior=0.6, **settings), "critic": critic}
    module = RLModuleSpec(cls, spaces.Box(-1, 1, (D,)), spaces.Discrete(3), model_config=config).build()
    with torch.no_grad():  # the heads start near zero, which would hide differences
        for parameter in module.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return module


def episode(module, steps):
    """The columns [B, T, N, ...] of one life for each agent, with the noise of every decision."""
    torch.manual_seed(1)
    everywhere = torch.ones(B, steps, N, dtype=torch.bool)
    return {
        OBSERVATION: torch.randn(B, steps, N, D),
        "task": torch.randint(len(TASKS), (B, 1, N)).repeat(1, steps, 1),
        "acts": everywhere.clone(),
        "talks": everywhere,
        "first": everywhere & (torch.arange(steps) == 0).view(1, -1, 1),
        "team/start": torch.zeros(B, steps, dtype=torch.bool),
        "team/progress": torch.ones(B, steps),
        **{
            f"noise/{name}": -torch.empty(B, steps, N, *need.shape[1:]).exponential_().log()
            for name, need in module.noise().items()
        },
    }


def play(module, columns):
    """The outputs [B, T, N, ...], made one step at a time as a runner makes them."""
    memory = {f"memory/{name}": torch.zeros(B, 1, N, *s) for name, s in module.memory_shapes().items()}
    steps = []
    for t in range(columns["acts"].shape[1]):
        steps.append(module.forward_train({name: c[:, t : t + 1] for name, c in columns.items()} | memory))
        memory = {name: steps[-1][name] for name in memory}
    return {name: torch.cat([step[name] for step in steps], 1) for name in steps[0]}


def plain_recursion(module, columns, b, n):
    """One agent, by the textbook procedure: its (stack, action) at each step, and their log-probabilities."""
    settings, steps = module.settings, columns["acts"].shape[1]
    observations = module.normalised[OBSERVATION](columns[OBSERVATION])
    scenes = module.streams(module.encoder({"agent": {"floats": observations}}), None)[0][b, :, n]
    table, trace, log_probs = module.tasks(), [], torch.zeros(steps)

    def decide(name, logits, t, trained):
        choice = int((logits + columns[f"noise/{name}"][b, t, n, 0]).argmax())
        log_probs[t] += logits.log_softmax(0)[choice] * trained
        return choice

    def run(stack, t, deadline):
        level, began = len(stack) - 1, t
        trained = settings.fine_tune or level == 0
        while t < deadline:
            hidden = module.reader(scenes[t : t + 1] + table[stack[-1]])
            logits = module.returner(hidden)[0] + module.return_prior
            if level and t > began and decide(f"return{level}", logits, t, True):
                return t
            call = 0
            if level < settings.call_depth:
                logits = module.caller(hidden)[0] + module.call_prior
                logits[1 + stack[-1]] = -1e9
                call = decide(f"call{level}", logits, t, trained)
            if call:
                t = run([*stack, call - 1], t, min(deadline, t + settings.call_steps))
            else:
                trace.append(
                    (stack, decide("agent/discrete", module.heads[0].discrete(hidden)[0], t, trained))
                )
                t += 1
        return t

    run([int(columns["task"][b, 0, n])], 0, steps)
    return trace, log_probs


@pytest.mark.parametrize("fine_tune", [True, False])
@pytest.mark.parametrize("depth", [1, 2, 4])
@torch.no_grad()
def test_the_batched_stack_equals_plain_recursion(depth, fine_tune):
    module = build(call_depth=depth, call_steps=5, fine_tune=fine_tune)
    columns = episode(module, 40)
    outputs, depths = play(module, columns), set()
    for b in range(B):
        for n in range(N):
            trace, log_probs = plain_recursion(module, columns, b, n)
            stacks = outputs["memory/stack"][b, :, n, : depth + 1].tolist()
            assert [[task for task in stack if task >= 0] for stack in stacks] == [s for s, _ in trace]
            assert outputs[ACTION][b, :, n, 0].tolist() == [action for _, action in trace]
            torch.testing.assert_close(outputs["log_prob"][b, :, n], log_probs, atol=1e-4, rtol=0)
            assert outputs["tally/call_rate"][b, :, n].tolist() == [len(stack) > 1 for stack, _ in trace]
            depths |= {len(stack) - 1 for stack, _ in trace}
    assert depths == set(range(depth + 1))


@pytest.mark.parametrize(("returns", "calls"), [(1e3, [3] * 8), (-1e3, [3, 0, 0, 0] * 2)])
def test_a_policy_that_always_calls_still_acts_at_every_step(returns, calls):
    module = build(call_depth=3, call_steps=4, held_out=("make axe",))
    module.caller.bias.data[0], module.returner.bias.data[1] = -1e3, returns
    outputs = play(module, episode(module, 8))
    stacks = outputs["memory/stack"][..., :4]
    assert (outputs["tally/calls"] == torch.tensor(calls).view(1, 8, 1)).all()
    assert (stacks[..., 1:] != stacks[..., :-1]).all() and (stacks[..., 1:] != 2).all()
    assert outputs["log_prob"].isfinite().all()


def test_a_new_life_or_task_empties_the_stack_and_an_idle_agent_keeps_it():
    module = build()
    module.caller.bias.data[0] = module.returner.bias.data[1] = -1e3
    columns = episode(module, 4)
    columns["first"][0, 2] = True
    columns["task"][1, 2:] = (columns["task"][1, 2:] + 1) % len(TASKS)
    columns["acts"][2, 1:3] = False
    outputs = play(module, columns)
    assert outputs["tally/calls"][:, :, 0].tolist() == [[1, 0, 1, 0], [1, 0, 1, 0], [1, 0, 0, 0]]
    assert outputs["memory/stack"][2, :, 0, 2].tolist() == [1, 1, 1, 2]
    assert not outputs["chose"][2, 1:3].any() and not outputs["extra_reward"][2, 1:3].any()


@pytest.mark.parametrize(("per", "tally"), [("step", "call_rate"), ("call", "calls")])
def test_the_bonus_follows_its_ramp(per, tally):
    module = build(call_bonus_per=per)
    columns = episode(module, 12) | {"team/progress": torch.tensor([[0.1], [0.4], [0.9]]).expand(B, 12)}
    outputs = play(module, columns)
    paid = outputs[f"tally/{tally}"]
    assert paid.any(1).all() and not paid.all()
    torch.testing.assert_close(outputs["extra_reward"], paid * torch.tensor([0, 0.01, 0.02]).view(B, 1, 1))


@pytest.mark.parametrize("fine_tune", [True, False])
def test_only_fine_tuning_trains_a_called_tasks_actions(fine_tune):
    module = build(fine_tune=fine_tune)
    module.caller.bias.data[0] = -1e3
    total = play(module, episode(module, 4))["log_prob"].sum()
    (gradient,) = torch.autograd.grad(total, module.heads[0].discrete.weight)
    assert bool(gradient.any()) == fine_tune


def test_values_do_not_depend_on_the_steps_own_choices():
    module = build()
    columns = episode(module, 1)
    one, other = (play(module, columns | {"noise/call0": sign * columns["noise/call0"]}) for sign in (9, -9))
    assert not torch.equal(one["choice/call0"], other["choice/call0"])
    assert torch.equal(one["values"], other["values"])


@pytest.mark.parametrize("cls", [Recursive, TaskConditional, CommNet])
@pytest.mark.parametrize("talk", [True, False])
def test_an_agent_sees_its_own_task_and_hears_of_its_team_mates(cls, talk):
    module = build(cls, critic="central", talk=talk)
    columns = episode(module, 1)
    changed = columns | {"task": (columns["task"] + torch.tensor([1, 0])) % len(TASKS)}

    def moved(name):
        return (play(module, columns)[name] != play(module, changed)[name]).all(0)[0].tolist()

    assert moved("entropy") == [True, talk or cls is CommNet]
    assert moved("values") == [True, True]
    module.mute()
    assert moved("entropy") == [True, False]


@pytest.mark.parametrize(("task_input", "moved"), [("words", [1, 1, 0, 0]), ("ids", [1, 0, 0, 0])])
def test_tasks_share_their_words_and_mind_their_order(task_input, moved):
    vectors = TaskVectors(TASKS, ModelConfig(task_input=task_input))
    before = vectors()
    (gradient,) = torch.autograd.grad(before[0].sum(), vectors.meanings)
    vectors.meanings.data += gradient
    assert (vectors() != before).any(1).tolist() == moved
    assert not torch.allclose(before[2], before[3])
