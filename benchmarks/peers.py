"""The peers' own Python environments, made on first use."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / ".peers"

PACKAGES = {
    "jaxmarl": ["jaxmarl==0.2.0", "jax==0.10.2", "jaxlib==0.10.2", "flax==0.12.8", "optax==0.2.9"],
    "benchmarl": [
        "torch==2.13.0",
        "benchmarl==1.5.2",
        "vmas==1.5.2",
        "torchrl==0.11.1",
        "tensordict==0.11.0",
    ],
}


def python_of(peer: str) -> Path:
    python, stamp = FOLDER / peer / "bin" / "python", FOLDER / peer / "installed.txt"
    packages = PACKAGES[peer]
    if stamp.exists() and stamp.read_text().split() == packages:
        return python
    print(f"Installing {' '.join(packages)} in {FOLDER / peer}", flush=True)
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / ".gitignore").write_text("*\n")
    subprocess.run([sys.executable, "-m", "venv", "--clear", FOLDER / peer], check=True)
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    subprocess.run([*install, "--python", python, *packages], check=True)
    stamp.write_text("\n".join(packages))
    return python
