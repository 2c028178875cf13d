"""A user's own game files: finding them, importing them apart from each other, and copying them."""

import ast
import hashlib
import importlib
import importlib.util
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import dropwhile, takewhile
from pathlib import Path
from types import ModuleType

from ..experiment.errors import InputError
from ..experiment.private_files import is_private

MAX_GAME_BYTES = 256 * 2**20
MAX_GAME_FILES = 10_000

# Digest of a game's paths and contents -> its modules by name, the game's own first.
_imported: dict[str, dict[str, ModuleType]] = {}
_last_root: list[str] = []  # what `_keep_importable` added to `sys.path`
_importing = threading.RLock()


def import_root(file: Path, folder: Path) -> Path:
    """Where the file's imports start from: its own folder, or one further up if that resolves more of them.

    The search climbs out of packages, and up to `folder`.
    """
    roots = [file.parent]
    while (root := roots[-1]).name.isidentifier() and (
        folder in root.parents or (root / "__init__.py").is_file()
    ):
        roots.append(root.parent)
    tree = _parse(file)
    return max(roots, key=lambda root: len(_module_files(root, _imports(tree, file, root))))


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
        imported = [source.parent.relative_to(root).parts, *_imports(tree, source, root)]
        modules = [path for path in _module_files(root, imported) if path not in found]
        waiting += modules
        found |= dict.fromkeys([*modules, *_data_files(tree, source, root)])
    check_size(file, found)
    return list(found)


def named_paths(source: Path) -> Iterator[Path]:
    """Where each text in the source would lead as a path, from the working folder or from the source's.

    This finds what only a later step opens, or a library written in C.
    """
    for node in ast.walk(_parse(source)):
        if isinstance(node, ast.Constant) and isinstance(text := node.value, str) and 0 < len(text) < 200:
            yield source.parent / text.lstrip("/")
            if not text.startswith("/"):
                yield Path(text)


def is_left_out(path: Path, root: Path) -> bool:
    """Whether a file under `root` is never copied: it is hidden, a key, a link to either, or a cache."""
    names = (*path.relative_to(root).parts, path.resolve().name if path.is_symlink() else "")
    return any(name == "__pycache__" or (name != ".." and is_private(name)) for name in names)


def check_size(file: Path, found: Collection[Path]) -> None:
    size = sum(path.stat().st_size for path in found)
    if size > MAX_GAME_BYTES or len(found) > MAX_GAME_FILES:
        raise InputError(
            f"{file} needs {len(found):,} files of {size / 2**20:,.0f} MB, to be copied into each run. "
            f"The limits are {MAX_GAME_FILES:,} files and {MAX_GAME_BYTES // 2**20} MB. "
            "Pass the absolute path of large data to the game as an argument."
        )


def import_file(file: Path, root: Path, afresh: bool = False) -> ModuleType:
    """Import a game file. Another game's files of the same names, or an older edit, are never reused."""
    with _importing:
        return _import_apart(file, root, afresh)


def _import_apart(file: Path, root: Path, afresh: bool) -> ModuleType:
    files = needed_files(file, root)
    digest = hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in files)).hexdigest()
    if afresh and digest in _imported:  # kept under another key, so that it still counts as an earlier game
        earlier = _imported.pop(digest)
        _imported[str(id(earlier))] = earlier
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
    """What runs when the file is imported, which leaves out `if __name__ == "__main__"`."""
    try:
        tree = ast.parse(source.read_bytes(), str(source))
    except SyntaxError as error:
        raise InputError(f"{source}, line {error.lineno}, is not valid Python: {error.msg}.") from None
    for node in tree.body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            node.body = []
    return tree


def _imports(tree: ast.Module, source: Path, root: Path) -> Iterator[list[str]]:
    """The parts of each name that may be an imported module."""
    package = list(source.parent.relative_to(root).parts)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def _module_files(root: Path, modules: Iterable[Sequence[str]]) -> list[Path]:
    """The sources under `root` of these modules and of the packages around them."""
    names = {".".join(parts[:depth]) for parts in modules for depth in range(1, len(parts) + 1)}
    return [path for name in sorted(names) if (path := module_file(root, name))]


def _data_files(tree: ast.Module, source: Path, root: Path) -> Iterator[Path]:
    """Files and folders named as in `Path(__file__).parent / "maps"` or `os.path.join(HERE, "map.txt")`."""
    if not any(isinstance(node, ast.Name) and node.id == "__file__" for node in ast.walk(tree)):
        return
    inner = {node.left for node in ast.walk(tree) if isinstance(node, ast.BinOp) and _operands(node)}
    for node in ast.walk(tree):
        operands = [] if node in inner else _operands(node)
        texts = [operand.value if isinstance(operand, ast.Constant) else None for operand in operands]
        name = "/".join(map(str, takewhile(_is_text, dropwhile(lambda text: text is None, texts))))
        if not 0 < len(name) < 200 or name.startswith("/") or any(map(is_private, Path(name).parts)):
            continue
        for target in (folder / name for folder in source.parents if folder.is_relative_to(root)):
            paths = [target, *sorted(target.rglob("*"))]
            yield from (path for path in paths if path.is_file() and not is_left_out(path, root))


def _operands(node: ast.AST) -> list[ast.expr]:
    """What an expression joins into a path, if it looks as if it does."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return [*_operands(node.left), node.right]
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in {"join", "joinpath", "with_name"}:
        return node.args
    return []


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value.strip("./") != ""
