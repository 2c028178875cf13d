"""`huddle check-env`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .arguments import check_options, count
from .output import counted

if TYPE_CHECKING:
    from ..pettingzoo_envs.check import Checkup


def check_env(
    context: typer.Context,
    game: Annotated[
        str,
        typer.Argument(
            metavar="ENV", help="A built-in game, registry id, module:callable or file.py:callable."
        ),
    ],
    settings: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="The game's arguments and wrappers, such as env.N=6."),
    ] = None,
    episodes: Annotated[int, typer.Option(parser=count, metavar="N", help="Episodes to play.")] = 3,
    max_steps: Annotated[
        int, typer.Option(parser=count, metavar="N", help="Steps after which an episode is given up.")
    ] = 1000,
) -> None:
    """Play a game at random and check its spaces, values, seeding and agent life cycle."""
    from ..experiment.config import parse_overrides
    from ..experiment.errors import InputError
    from ..pettingzoo_envs.check import check_game
    from ..pettingzoo_envs.loading import make_team_env, pack_game
    from ..rl.user_code import UserCode

    check_options(context, [game, *(settings or [])])
    arguments = parse_overrides(settings)
    if isinstance(arguments.get("env"), dict):  # `env.N=6`, as in training, means the same as `N=6`
        arguments |= arguments.pop("env")
    wrappers = arguments.pop("wrappers", None) or ()
    packed, files = pack_game(game, arguments=arguments)
    checkup = check_game(
        lambda: make_team_env(game, arguments, 1, wrappers, with_state=True), episodes, max_steps
    )
    typer.echo("\n".join(_describe(checkup)))
    if not checkup.passed:
        raise InputError(f"{game} failed the check.")
    if copy := UserCode(tuple((place, file.read_bytes()) for place, file in sorted(files.items()))).folder:
        make_team_env(packed, arguments, 1, wrappers, copy).close()  # training plays a copy
        more = f" and {len(files) - 10:,} more" if len(files) > 10 else ""
        typer.echo(f"\nA run keeps a copy of {', '.join(list(files)[:10])}{more}.")
    typer.echo(f"\n{game} is ready to train.")


def _describe(checkup: "Checkup") -> list[str]:
    spec = checkup.spec
    lines = [counted(len(spec.agents), "agent")]
    for kind in spec.kinds:
        parts = ", ".join(f"{part} {list(shape)}" for part, (shape, _) in kind.observation_parts.items())
        action = " ".join(str(kind.action_space).split())
        lines.append(f"  {kind.name} x {len(kind.slots)}: observes {parts}; acts in {action:.100}")
    lines.append(f"Global state: {f'{spec.state_size:,} numbers' if spec.state_size else 'none in use'}")
    if checkup.lengths:
        played = len(checkup.lengths)
        lines.append(
            f"Random play: {counted(played, 'episode')} of {min(checkup.lengths)} to "
            f"{max(checkup.lengths)} steps, mean team return {sum(checkup.returns) / played:.4g}"
        )
        lines.append(f"Game's metrics: {', '.join(sorted(checkup.metrics)) or 'none'}")
    for finding in sorted(checkup.findings.values(), key=lambda finding: not finding.fatal):
        lines += [
            "",
            f"{'Error' if finding.fatal else 'Warning'}: {finding.problem}",
            f"  Fix: {finding.fix}",
        ]
    return lines
