"""Fuzzes one file reader, which must return clips or raise JudgeError, and must not emit warnings.

pip install atheris
python scripts/fuzz_readers.py bvh|fbx|gltf|glb|npy|npz|pkl|pt [-max_total_time=60] [other libFuzzer flags]
"""

import contextlib
import os
import pickle
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import atheris  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))

with atheris.instrument_imports(include=["motion_judge"]):
    import motion_judge.formats.fbx.reader
    import motion_judge.formats.gltf
    import motion_judge.formats.npz  # noqa: F401
    from motion_judge import JudgeError
    from motion_judge.formats import validation
    from motion_judge.formats.bvh import write_bvh
    from motion_judge.formats.registry import read_clips
    from motion_judge.motion.procedural_walk import create_demo_clip


def write_seeds(directory: Path, suffix: str) -> None:
    """Write valid files of type `suffix` to `directory`, as the seed corpus."""
    array_files = import_module("testkit.array_files")
    gltf_file_class = import_module("testkit.gltf_files").GltfTestFile
    poses, joints = (values.astype(np.float16) for values in array_files.make_walk_arrays(seconds=0.1))
    path = directory / f"seed{suffix}"
    if suffix == ".bvh":
        write_bvh(create_demo_clip(0.1), path)
    elif suffix == ".fbx":
        scene = import_module("testkit.fbx_files").create_small_scene()
        scene.save_file(path)
        scene.save_file(directory / "ascii.fbx", is_binary=False)
    elif suffix == ".npy":
        np.save(path, joints)
        np.save(directory / "results.npy", np.array({"motion": joints[:1], "lengths": [1], "text": ["a"]}))
        np.save(directory / "features.npy", array_files.make_humanml_features(joints[:2], np.zeros(2)))
    elif suffix == ".pkl":
        results = {0: {"pose_world": poses[:2], "trans_world": joints[:2, 0], "fps": np.float32(30)}}
        for protocol in (0, 2, 4, 5):
            (directory / f"protocol_{protocol}.pkl").write_bytes(pickle.dumps(results, protocol))
        import_module("joblib").dump(results, path)
    elif suffix == ".pt":
        torch = import_module("torch")
        tensors = {"poses": torch.tensor(poses[:2]), "trans": torch.tensor(joints[:2, 0])}
        torch.save(tensors, path)
        torch.save(tensors, directory / "legacy.pt", _use_new_zipfile_serialization=False)
        (directory / "plain.pt").write_bytes(pickle.dumps(tensors))
    elif suffix == ".npz":
        np.savez(path, poses=poses, trans=joints[:, 0], betas=np.ones(1), fps=30)
        np.savez_compressed(directory / "batch.npz", motion=joints[None], lengths=[2])
        np.savez(directory / "kimodo.npz", posed_joints=joints[:1], global_rot_mats=np.tile(np.eye(3), (1, 22, 1, 1)))
    else:
        nodes = [{"children": [1], "matrix": np.eye(4).ravel().tolist()}, {"children": [2]}, {"mesh": 0, "skin": 0}]
        gltf = gltf_file_class(
            nodes, [[1, 2]], extensions={"VRM": {"humanoid": {"humanBones": [{"bone": "hips", "node": 1}]}}}
        )
        weights = {
            "JOINTS_0": gltf.add_accessor([[0, 1, 0, 0]], "uint8"),
            "WEIGHTS_0": gltf.add_accessor([[1, 0, 0, 0]]),
        }
        gltf.json["meshes"] = [{"primitives": [{"attributes": weights}]}]
        sparse = {"count": 1, "indices": {"bufferView": 0, "componentType": 5121}, "values": {"bufferView": 1}}
        gltf.add_animation(
            "a",
            (1, "rotation", [0, 1], gltf.add_accessor(np.eye(4)[:2], "int8", normalized=True, sparse=sparse)),
            (2, "scale", [0, 0.3], np.ones((6, 3)), "CUBICSPLINE"),
        ).save_file(path)


def main() -> None:
    suffix = f".{sys.argv[1]}"
    validation.MAX_SAMPLES = 5000  # long valid clips would use up the fuzzing time
    with tempfile.TemporaryDirectory() as temporary_directory:
        (corpus := Path(temporary_directory, "corpus")).mkdir()
        write_seeds(corpus, suffix)
        os.environ["MOTION_JUDGE_BLENDER"] = str(corpus / "missing")  # FBX 6 must not start a Blender
        warnings.simplefilter("error")

        def read_input(data: bytes) -> None:
            (path := Path(temporary_directory, f"input{suffix}")).write_bytes(data)
            with contextlib.suppress(JudgeError):
                read_clips(path)

        atheris.Setup([sys.argv[0], str(corpus), "-max_total_time=60", "-timeout=10", *sys.argv[2:]], read_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
