"""What users of AITER, FlashAttention and PyHIP call."""

import subprocess

import plain
import pytest
import torch
from plain import error_of, i32, integers, normal

import pyhip_aot
from pyhip_aot import sources
from pyhip_aot.aiter import ActivationType, QuantType, fused_moe
from pyhip_aot.flash_attn import flash_attn_varlen_func

E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def shuffled(weights):
    """As AITER's shuffle_weight, in tiles of 16 rows by 16 bytes."""
    tiles = weights.view(torch.uint8).unflatten(2, (-1, 16)).unflatten(1, (-1, 16))
    result = tiles.transpose(2, 3).reshape(len(weights), -1).view(weights.dtype).view(weights.shape)
    result.is_shuffled = True
    return result


def shuffled_scales(scales):
    """As AITER's e8m0_shuffle."""
    rows = scales.flatten(0, 1)
    padded = torch.nn.functional.pad(rows, (0, -rows.shape[1] % 8, 0, -len(rows) % 256))
    tiles = padded.view(len(padded) // 32, 2, 16, -1, 2, 4)
    return tiles.permute(0, 3, 5, 2, 4, 1).reshape(padded.shape)


def quantised(kind, shape, fp8):
    """Codes, scales and the weights that they stand for."""
    experts, rows, columns = shape
    if kind == QuantType.No:
        weights = normal(*shape, deviation=0.1)
        return weights, None, weights
    if kind == QuantType.per_1x32:
        codes, scales = (
            torch.randint(16, shape),
            torch.randint(121, 124, (experts, rows, columns // 32)),
        )
        values = torch.tensor(E2M1 + [-value for value in E2M1])[codes]
        packed = (codes[..., 0::2] + 16 * codes[..., 1::2]).byte()
        return packed, scales.byte(), values * (2.0 ** (scales - 127)).repeat_interleave(32, 2)
    spans = {QuantType.per_Tensor: (rows, columns), QuantType.per_Token: (1, columns)}
    down, across = spans.get(kind, (128, 128))
    codes, scales = (
        normal(*shape).to(fp8),
        0.05 + 0.1 * torch.rand(experts, rows // down, columns // across),
    )
    return (
        codes,
        scales,
        codes.float() * scales.repeat_interleave(down, 1).repeat_interleave(across, 2),
    )


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("kind", list(QuantType), ids=lambda kind: kind.name)
def test_fused_moe_reads_each_format(ops, kind, is_shuffled):
    x, ids, weights = normal(3, 256), i32(0, 1, 1, 0, 1, 1).view(3, 2), torch.rand(3, 2)
    fp8 = pyhip_aot.torch.fp8_dtype(ops, x.device)
    (w1, s1, real1), (w2, s2, real2) = (
        quantised(kind, s, fp8) for s in [(2, 256, 256), (2, 256, 128)]
    )
    is_mxfp4 = kind == QuantType.per_1x32
    if is_shuffled:
        w1, w2 = shuffled(w1), shuffled(w2)
        s1, s2 = (shuffled_scales(s1), shuffled_scales(s2)) if is_mxfp4 else (s1, s2)
    said = {"shuffled": False} if is_mxfp4 and not is_shuffled else {}
    found = fused_moe(x, w1, w2, weights, ids, quant_type=kind, w1_scale=s1, w2_scale=s2, **said)
    # The activations are quantised too, twice. A misread layout gives an error above 1.
    bound = 0.3 if is_mxfp4 else 0.006 if kind == QuantType.No else 0.07
    assert error_of(found, plain.experts(x, real1, real2, ids, weights)) < bound


def test_fused_moe_refuses_layouts_that_it_could_misread(ops):
    (w1, s1, _), (w2, s2, _) = (
        quantised(QuantType.per_1x32, s, None) for s in [(2, 64, 32), (2, 32, 32)]
    )
    routed = torch.ones(1, 1), i32(0).view(1, 1)
    given = {"quant_type": QuantType.per_1x32, "w1_scale": s1, "w2_scale": s2}
    for message, weights, more in [
        ("cannot tell", (w1, w2), {}),
        ("cannot tell", (shuffled(w1), w2), {}),
        ("a16w4", (shuffled(w1), shuffled(w2)), {"activation": ActivationType.Swiglu}),
        ("gate_mode", (shuffled(w1), shuffled(w2)), {"gate_mode": "interleave"}),
        ("doweight_stage1", (w1, w2), {"doweight_stage1": True}),
    ]:
        with pytest.raises((NotImplementedError, ValueError), match=message):
            fused_moe(normal(1, 32), *weights, *routed, **given, **more)


@pytest.mark.parametrize(
    ("format", "bound"),
    [("int8", 0.015), ("fp8", 0.05), ("int4", 0.12), ("mxfp4", 0.14), ("nvfp4", 0.12)],
)
def test_a_quantised_linear_is_as_near_as_its_format_allows(ops, format, bound):
    linear, x = torch.nn.Linear(256, 48, dtype=torch.bfloat16), normal(2, 3, 256)
    ours = pyhip_aot.nn.Linear(linear, format)
    assert ours.weight.nbytes == 256 * 48 // (2 if format.endswith("4") else 1)
    assert error_of(ours(x), linear(x).detach()) < bound


@pytest.mark.parametrize("window", [None, 4])
@pytest.mark.parametrize("is_paged", [False, True])
def test_flash_attn_varlen_func(ops, is_paged, window):
    queries, keys = (3, 1, 9), (3, 16, 12)
    q, k, v = normal(13, 4, 32), normal(3, 16, 2, 32), normal(3, 16, 2, 32)
    own = [[page[:length] for page, length in zip(t, keys, strict=True)] for t in (k, v)]
    more = {"block_table": i32(0, 1, 2).view(3, 1)} if is_paged else {}
    caches = (k, v) if is_paged else map(torch.cat, own)
    more |= {"causal": True, "softmax_scale": 0.3, "window_size": ((window or 0) - 1, -1)}
    found = flash_attn_varlen_func(q, *caches, i32(0, 3, 4, 13), i32(0, 3, 19, 31), 9, 16, **more)
    each = zip(q.split(queries), *own, strict=True)
    assert (
        error_of(found, torch.cat([plain.attention(*t, window=window, scale=0.3) for t in each]))
        < 6e-3
    )
    with pytest.raises(NotImplementedError, match="dropout_p"):
        flash_attn_varlen_func(q, k, v, None, None, 9, 16, 0.1)


def test_a_module_is_compiled_once_and_again_when_it_changes(ops, simulate, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source, x = tmp_path / "my kernel.hip", integers(100, dtype=torch.float32)
    text = """
        extern "C" __global__ void axpy(float* y, const float* x, float a, int n, long c) {
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) y[i] += a * x[i] + (c >> 40);
        }"""
    compiled = []
    for sign in "++-":
        source.write_text(text.replace("+=", f"{sign}="))
        y = torch.ones(100)
        kernels = pyhip_aot.module(source, simulate)
        kernels.axpy(2, 64, y, x, 0.5, 100, -3 << 40)
        assert torch.equal(y, 1 + int(f"{sign}1") * (x / 2 - 3))
        (code,) = (tmp_path / "cache").rglob("launch_own.o" if simulate else "launch_own.cubin")
        compiled.append(code.stat().st_mtime_ns)
    assert compiled[0] == compiled[1] < compiled[2]
    with pytest.raises(TypeError, match="argument 4 is i32, not float"):
        kernels.axpy(2, 64, y, x, 0.5, 100.0, 0)
    with pytest.raises(AttributeError, match="no kernel scal"):
        kernels.scal(1, 64, y)


def test_a_module_may_be_assembly(simulate, tmp_path, monkeypatch):
    """Only built and bound, since nothing here runs AMD's machine code."""
    if not simulate:
        pytest.skip("it needs clang")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source, assembly = tmp_path / "fill.cl", tmp_path / "fill.s"
    source.write_text("kernel void fill(global float* y, float a, int i, long j) { y[i + j] = a; }")
    flags = [
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcpu=gfx942",
        "-nogpulib",
        "-O2",
        "-mcode-object-version=5",
    ]
    subprocess.run(["clang-22", *flags, "-S", source, "-o", assembly], check=True)
    types = pyhip_aot.module(assembly)._types("fill", [None, 0.5, 1, 2])
    assert types == ["u8*", "f32", "i32", "i64"]
    package = sources._build(assembly, sources._manifest(assembly, "fill", 64, 0, types), "gfx942")
    assert pyhip_aot.packages.Layers([package], None).described_ops().keys() == {"launch"}
