"""Slips in the files that a command is given: outputs that are inputs, and arrays of odd shapes."""

import shutil

import numpy as np
import pytest


@pytest.fixture
def folder(tmp_path, scale_pkg):
    shutil.copy(scale_pkg, tmp_path / "s.pkg")
    (tmp_path / "link.pkg").symlink_to("s.pkg")
    (tmp_path / "shapes.csv").write_text("rows,cols\n1,4\n")
    np.save(tmp_path / "x.npy", np.ones((1, 4), np.float32))
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "test s.pkg scale rows=1 cols=1 --device sim:gfx942 --report s.pkg",
        "subset s.pkg --shapes shapes.csv -o shapes.csv",
        "subset s.pkg --target gfx942 -o link.pkg",
        "subset s.pkg -o x.npy",
        "merge s.pkg link.pkg -o ./s.pkg",
        "run s.pkg scale --in x=x.npy --out y=x.npy",
        "run s.pkg scale --in x=x.npy --out y=shapes.csv",
        "build --target gfx942 -o shapes.csv",
    ],
)
def test_an_output_replaces_no_input_and_no_file_of_another_kind(tool, folder, line):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert "would be lost" in tool.error(*line.split(), cwd=folder, status=2)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_merge_with_its_outputs_name_forgotten(tool, folder):
    parts = [f"{target}.pkg" for target in ("gfx1100", "gfx942", "sim-gfx942")]
    for part in parts:
        tool("subset", "s.pkg", "--target", part.removesuffix(".pkg"), "-o", part, cwd=folder)
    for glob in (parts, parts[:2]):
        assert "looks like an input" in tool.error("merge", "-o", *glob, cwd=folder, status=2)
    for _ in range(2):
        tool("merge", "-o", "all.pkg", *parts, cwd=folder)
    tool("merge", *parts[:2], "-o", "all.pkg", cwd=folder)


class TestRun:
    @pytest.fixture
    def gemm(self, tool, sim_pkg, tmp_path):
        def run(*words, status=0, **changes):
            arrays = {
                "a": np.ones((5, 24), np.float16),
                "b": np.ones((7, 24), np.float16),
            } | changes
            for name, array in arrays.items():
                np.save(tmp_path / f"{name}.npy", array)
            files = ["--in", *(f"{name}={name}.npy" for name in arrays), "--out", "c=c.npy"]
            line = ["run", sim_pkg, "--device=sim:gfx942", "gemm", *words, *files]
            result = tool(*line, cwd=tmp_path, status=status)
            return result.stderr if status else np.load(tmp_path / "c.npy")

        return run

    @pytest.mark.parametrize("shape", [(7,), (7, 1)])
    def test_a_bias_is_never_taken_for_a_batch(self, gemm, shape):
        c = gemm(bias=np.arange(7, dtype=np.float16).reshape(shape))
        np.testing.assert_array_equal(c, np.tile(24 + np.arange(7), (5, 1)))
        assert c.shape == (5, 7)

    def test_a_bias_of_another_length_is_refused(self, gemm):
        assert "bias.npy has shape [5, 1]" in gemm(bias=np.ones((5, 1), np.float16), status=1)

    def test_an_input_that_the_problem_lacks_is_refused(self, gemm):
        assert "has no tensor bias" in gemm("bias=0", bias=np.ones(7, np.float16), status=2)

    def test_float32_is_told_how_to_become_a_type_that_the_op_takes(self, gemm):
        wide = {"a": np.ones((5, 24), np.float32), "b": np.ones((7, 24), np.float32)}
        assert "save it as float16" in gemm(**wide, status=1)

    @pytest.mark.parametrize("shape", [(), (24,), (2, 1, 5, 24)])
    def test_an_array_of_the_wrong_rank_is_named(self, gemm, shape):
        assert f"a.npy has shape {list(shape)}" in gemm(a=np.ones(shape, np.float16), status=1)

    def test_a_stride_that_overflows_is_named(self, gemm):
        assert "too large" in gemm(f"lda={2**63 - 1}", status=1)
