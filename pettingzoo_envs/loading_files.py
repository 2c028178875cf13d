"""A user's own game files: finding them, importing them apart from each other, and copying them."""

import ast
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from ..experiment.errors import InputError

MAX_GAME_BYTES = 256 * 2**20
MAX_GAME_FILES = 10_000

# Digest of a game's paths and contents -> its modules by name, the game's own first.
_imported: dict[str, dict[str, ModuleType]] = {}


def import_root(file: Path) -> Path:
    """The folder that the file's imports start from: its own, or the one above its package."""
    root = file.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    return root


def module_file(root: Path, module: str) -> Path | None:
    """The source of a dotted module name under `root`, if it is there."""
    path = root.joinpath(*module.split("."))
    options = (path / "__init__.py", path.parent / f"{path.name}.py") if module else ()
    return next((option for option in options if option.is_file()), None)


def needed_files(file: Path, root: Path) -> list[Path]:
    """The file, the modules under `root` that it imports directly or not, and the data that they name."""
    found, waiting = {file: None}, [file]
    while waiting:
        source = waiting.pop()
        tree = _parse(source)
        modules = [path for path in _imported_files(tree, source, root) if path not in found]
        waiting += modules
        found |= dict.fromkeys([*modules, *_data_files(tree, source.parent, root)])
    size = sum(path.stat().st_size for path in found)
    if size > MAX_GAME_BYTES or len(found) > MAX_GAME_FILES:
        raise InputError(
            f"{file} needs {len(found):,} files of {size / 2**20:,.0f} MB, to be copied into each run. "
            f"The limits are {MAX_GAME_FILES:,} files and {MAX_GAME_BYTES // 2**20} MB. "
            "Pass the path of large data to the game as an argument."
        )
    return list(found)


def import_file(file: Path, root: Path) -> ModuleType:
    """Import a game file. Another game's files of the same names, or an older edit, are never reused."""
    files = needed_files(file, root)
    digest = hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in files)).hexdigest()
    tops = {path.relative_to(root).parts[0].removesuffix(".py") for path in files if path.suffix == ".py"}
    tops -= {*sys.stdlib_module_names, __name__.partition(".")[0]}

    def own_names() -> list[str]:
        return [name for name in list(sys.modules) if name.partition(".")[0] in tops]

    displaced = {name: sys.modules.pop(name) for name in own_names()}
    earlier_games = {id(module) for modules in _imported.values() for module in modules.values()}
    writes_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached bytecode misses an edit made within the same second
    sys.path.insert(0, str(root))
    try:
        if digest not in _imported:
            importlib.invalidate_caches()
            module = _execute(file, root, file.stem if file.stem in tops else f"huddle_game_{file.stem}")
            _imported[digest] = {module.__name__: module} | {name: sys.modules[name] for name in own_names()}
        sys.modules.update(_imported[digest])
    finally:
        sys.dont_write_bytecode = writes_bytecode
        sys.path.remove(str(root))
        sys.modules.update({name: old for name, old in displaced.items() if id(old) not in earlier_games})
    _keep_importable(root)
    return next(iter(_imported[digest].values()))


_last_root: list[str] = []


def _keep_importable(root: Path) -> None:
    """Let imports inside the game's functions find their files, without hiding any installed package."""
    if _last_root and _last_root[0] in sys.path:
        sys.path.remove(_last_root[0])
    _last_root[:] = [] if str(root) in sys.path else [str(root)]
    sys.path += _last_root


def _execute(file: Path, root: Path, name: str) -> ModuleType:
    if file.parent != root:
        return importlib.import_module(".".join(_module_parts(file, root)))
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _module_parts(file: Path, root: Path) -> list[str]:
    return [part for part in file.relative_to(root).with_suffix("").parts if part != "__init__"]


def _parse(source: Path) -> ast.Module:
    try:
        return ast.parse(source.read_bytes(), str(source))
    except SyntaxError as error:
        raise InputError(f"{source}, line {error.lineno}, is not valid Python: {error.msg}.") from None


def _imported_files(tree: ast.Module, source: Path, root: Path) -> Iterator[Path]:
    package = list(source.parent.relative_to(root).parts)
    modules = [package]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            modules += [[*base, alias.name] for alias in node.names]
    names = {".".join(parts[:depth]) for parts in modules for depth in range(1, len(parts) + 1)}
    return (path for name in sorted(names) if (path := module_file(root, name)))


def _data_files(tree: ast.Module, folder: Path, root: Path) -> Iterator[Path]:
    """Files and folders named as in `Path(__file__).parent / "maps"` or `os.path.join(HERE, "map.txt")`."""
    if not any(isinstance(node, ast.Name) and node.id == "__file__" for node in ast.walk(tree)):
        return
    for node in ast.walk(tree):
        operands = []
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            operands = [node.right]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in {
            "join",
            "joinpath",
            "with_name",
        }:
            operands = node.args
        for operand in operands:
            name = operand.value if isinstance(operand, ast.Constant) else None
            if isinstance(name, str) and 0 < len(name) < 200 and name[0] not in "./" and ".." not in name:
                for path in [folder / name, *sorted((folder / name).rglob("*"))]:
                    parts = path.relative_to(root).parts
                    if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                        yield path
