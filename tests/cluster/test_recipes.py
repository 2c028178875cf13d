"""The Docker, KubeRay and `ray up` files, against their tools' own schemas and Huddle's rules."""

import gzip
import json
import os
import shlex
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import yaml

from huddle.cluster.jobs.bundle import PACKAGES
from huddle.rl.nodes import LEARNER_NODE, RUNNER_NODE

ROOT = Path(__file__).parents[2]
RECIPES = ROOT / "cluster" / "recipes"
needs_compose = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")


def recipe(name):
    return yaml.safe_load((RECIPES / name).read_text())


def closed(schema):
    """Kubernetes drops the keys that a resource's schema lacks; JSON Schema would let them pass."""
    if not isinstance(schema, dict):
        return schema
    if "type" in schema and isinstance(schema["type"], str) and "properties" in schema:
        schema = {"additionalProperties": False, **schema}
    return {key: closed(value) for key, value in schema.items()}


@pytest.mark.parametrize("kind", ["raycluster", "rayjob"])
def test_kuberay_files_fit_the_operators_schemas(kind):
    folder = os.environ.get("KUBERAY_CRDS") or pytest.skip("KUBERAY_CRDS names no folder of KubeRay's CRDs")
    [file] = Path(folder).glob(f"ray.io_{kind}s.yaml*")
    text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    [version] = [v for v in yaml.load(text, yaml.CSafeLoader)["spec"]["versions"] if v["name"] == "v1"]
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    manifest = recipe(f"{kind}.yaml")
    validator.validate(manifest)
    manifest["spec"].get("rayClusterSpec", manifest["spec"])["authOptions"]["mood"] = "token"
    assert not validator.is_valid(manifest)


def test_kuberay_files_keep_auth_roles_and_versions():
    spec = recipe("raycluster.yaml")["spec"]
    assert recipe("rayjob.yaml")["spec"]["rayClusterSpec"] == spec
    assert spec["authOptions"]["mode"] == "token"
    assert f"]=={spec['rayVersion']}\n" in (ROOT / "requirements.txt").read_text()
    gpus = {}
    for group in spec["workerGroupSpecs"]:
        [role] = json.loads(*shlex.split(group["rayStartParams"]["resources"]))
        gpus[role] = "nvidia.com/gpu" in group["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert gpus == {LEARNER_NODE: True, RUNNER_NODE: False}


def test_ray_up_file_fits_rays_schema():
    schema = json.loads((Path(find_spec("ray").origin).parent / "autoscaler/ray-schema.json").read_text())
    config = recipe("ray-up-aws.yaml")
    jsonschema.validate(config, schema)
    assert config["auth_mode"] == "token"
    types = config["available_node_types"]
    assert (*types["learner"]["resources"], *types["runner"]["resources"]) == (LEARNER_NODE, RUNNER_NODE)


def compose_config(*files, **variables):
    command = ["docker-compose", *(f"--file={ROOT / 'docker' / name}" for name in files), "config"]
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


@needs_compose
def test_compose_accepts_the_files_and_publishes_only_on_localhost():
    result = compose_config("compose.yaml", "compose.cuda.yaml", RAY_AUTH_TOKEN="a-token")
    assert result.returncode == 0, result.stderr
    services = yaml.safe_load(result.stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 1
    assert "127.0.0.1" in str(ports[0])
    assert {service["environment"]["RAY_AUTH_TOKEN"] for service in services.values()} == {"a-token"}
    assert (services["learner"]["image"], services["runner"]["image"]) == ("huddle:cuda", "huddle:cpu")


@needs_compose
def test_compose_refuses_to_start_without_a_token():
    result = compose_config("compose.yaml")
    assert result.returncode != 0
    assert "RAY_AUTH_TOKEN" in result.stderr


def test_images_get_every_package_and_do_not_run_as_root():
    allowed = (ROOT / ".dockerignore").read_text().splitlines()
    assert {f"!{package}" for package in PACKAGES} <= set(allowed)
    _, _, *images = (ROOT / "docker/Dockerfile").read_text().split("\nFROM ")
    assert [image.strip().splitlines()[-1] for image in images] == ["USER 1000"] * 2
